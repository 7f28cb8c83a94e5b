"""Bringing the dagster.yaml that version 0.3 wrote up to date. The user's edits and the history stay."""

import re
from contextlib import suppress
from pathlib import Path

import yaml

from iact_assets.store.layout import StoreError

# It kept its events in the files of Dagster's own SQLite storage.
_REMOVED_CLASS = {"module": "iact_assets.defs.event_log", "class": "Instance"}
_RELEASED = {
    "concurrency": {
        "runs": {"max_concurrent_runs": 2, "tag_concurrency_limits": [{"key": "iact/takes_turns", "limit": 1}]}
    },
    "run_coordinator": {
        "module": "dagster.core.run_coordinator",
        "class": "QueuedRunCoordinator",
        "config": {"dequeue_interval_seconds": 2},
    },
    "retention": {"sensor": {"purge_after_days": {"skipped": 2}}},
}
_NEW = ("auto_materialize", "freshness")
_RELEASED_COMMENT = "# Steps take turns anyway; the second place lets files be ingested during a training.\n"


def upgraded(path: Path, usual_text: str) -> str | None:
    """The file's new text, or None if it needs no change. Sections that were never edited take today's values."""
    text = path.read_text()
    try:
        settings = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise StoreError(f"{path}: is not valid YAML: {error}") from None
    if not isinstance(settings, dict) or settings.get("instance_class") != _REMOVED_CLASS:
        return None
    usual = yaml.safe_load(usual_text)
    del settings["instance_class"]
    text = _section("instance_class").sub("", text.replace(_RELEASED_COMMENT, ""))
    for name, released in _RELEASED.items():
        if settings.get(name) == released:
            settings[name] = usual[name]
            text = _section(name).sub(_section(name).findall(usual_text)[0], text)
    for name in (name for name in _NEW if name not in settings):
        settings[name] = usual[name]
        text += f"\n{_section(name).findall(usual_text)[0]}"
    # Editing the text keeps comments. Where its layout defeats that, the values are written afresh.
    with suppress(yaml.YAMLError):
        if yaml.safe_load(text) == settings:
            return text.lstrip("\n")
    return yaml.safe_dump(settings, sort_keys=False)


def _section(name: str) -> re.Pattern[str]:
    return re.compile(rf"^{name}:.*\n(?:[ \t].*\n)*", re.MULTILINE)
