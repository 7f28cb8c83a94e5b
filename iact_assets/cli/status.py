"""iact status."""

from itertools import islice

from iact_assets.cli.console import HomeOption, open_home, print_table
from iact_assets.cli.results import print_file_totals, print_notes
from iact_assets.pipeline.engine.damage import find_damage
from iact_assets.pipeline.engine.graph import JOB_STEPS, REFINE, SUMMARISE, TICKING, UPDATE, cuts_of, outstanding_work
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest.files import pending_files
from iact_assets.pipeline.ingest.finding import unregistered_inbox_files

_FILES_LISTED = 20
_PROBLEMS_LISTED = 100
_FILES_LOOKED_AT = 10_000
_COUNTS = ("n_read", "n_kept", "n_dropped_duplicate")


def status(home: HomeOption = None) -> None:
    """Show the files, refusals with their cause, the champions, and what is out of date."""
    snapshot = Snapshot.take(open_home(home))
    print(f"Analysis: {snapshot.layout.root}")
    print_file_totals(snapshot)
    _print_files(snapshot)
    if champions := [model for model in snapshot.registry.champions() if model.intensity_cut in snapshot.settings.cuts]:
        print()
        rows = [
            (
                m.camera,
                m.intensity_cut,
                m.model_id + " (pinned)" * snapshot.registry.title(m.camera, m.intensity_cut).is_pinned,
                ", ".join(m.tasks),
            )
            for m in champions
        ]
        print_table(("camera", "cut/p.e.", "champion", "gives"), rows)
    print_notes(snapshot)
    print("\n" + "\n".join(_outstanding(snapshot)))


def _print_files(snapshot: Snapshot) -> None:
    if 0 < sum(shelf.n_files for shelf in snapshot.ledger.shelves) <= _FILES_LISTED and snapshot.has_files:
        print()
        rows = [
            (shelf.records[file_id].path, *(shelf.counts_of(file_id)[name] for name in _COUNTS))
            for shelf in (snapshot.shelf(index.number) for index in snapshot.indexes)
            for file_id in shelf.files
        ]
        print_table(("file", "read", "kept", "duplicates"), rows)
    problems = islice(snapshot.problem_files(), _PROBLEMS_LISTED)
    if lines := [f"{state}: {snapshot.path_of(record)}: {error}" for record, state, error in problems]:
        n_more = sum(index.n_problems for index in snapshot.indexes) - len(lines)
        print("\n" + "\n".join(lines) + f"\n{n_more:,} more are in the `files` view." * (n_more > 0))


def _outstanding(snapshot: Snapshot) -> list[str]:
    lines = [f"damaged: {damage}. `iact run` makes it again." for damage in find_damage(snapshot)[:_PROBLEMS_LISTED]]
    if n_files := len(pending_files(snapshot, most=_FILES_LOOKED_AT)) + len(unregistered_inbox_files(snapshot, lines)):
        lines.append(f"Out of date: {n_files} new or changed file{'s' * (n_files > 1)}, and what depends on that")
    failures = {(failure.step, failure.cut): failure.error for failure in snapshot.ledger.failures}
    for job in (UPDATE, SUMMARISE, REFINE):
        for cut in cuts_of(snapshot, job):
            if work := outstanding_work(snapshot, JOB_STEPS[job], cut):
                key, where = (None, "") if job == SUMMARISE else (cut, f" above {cut} p.e.")
                lines.append(f"{'Waiting for the night' if job == REFINE else 'Out of date'}{where}: {', '.join(work)}")
                lines += [f"failed: {step}{where}: {failures[step, key]}" for step in work if (step, key) in failures]
    ticks = [f"failed: the last tick of {name}: {failures[name, None]}" for name in TICKING if (name, None) in failures]
    is_sampled = sum(shelf.n_files for shelf in snapshot.ledger.shelves) > _FILES_LOOKED_AT
    caveat = ["Only a sample of the known files was looked at for changes in place; `iact run` looks at all."]
    return (lines or ["Everything is up to date."]) + caveat * is_sampled + ticks
