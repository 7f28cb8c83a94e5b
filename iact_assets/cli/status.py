"""iact status."""

from iact_assets.cli.console import HomeOption, open_home, print_table
from iact_assets.cli.results import print_file_totals, print_notes
from iact_assets.pipeline.engine.graph import JOB_STEPS, REFINE, SUMMARISE, UPDATE, cuts_of, outstanding_work
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.ingest import files

_FILES_LISTED = 20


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
    problems = []
    for record in snapshot.ledger.files.values():
        state, error = files.status_of(snapshot, record)
        if error:
            problems.append(f"{state}: {snapshot.path_of(record)}: {error}")
    if 0 < len(snapshot.files) <= _FILES_LISTED:
        print()
        columns = ("n_read", "n_kept", "n_dropped_duplicate")
        rows = [
            (snapshot.ledger.files[file_id].path, *(snapshot.counts_of(file_id)[name] for name in columns))
            for file_id in snapshot.files
        ]
        print_table(("file", "read", "kept", "duplicates"), rows)
    if problems:
        print("\n" + "\n".join(problems))


def _outstanding(snapshot: Snapshot) -> list[str]:
    lines: list[str] = []
    if n_files := len(files.pending_files(snapshot)) + len(files.unregistered_inbox_files(snapshot, lines)):
        lines.append(f"Out of date: {n_files} new or changed file{'s' * (n_files > 1)}, and what depends on that")
    failures = {(failure.step, failure.cut): failure.error for failure in snapshot.ledger.failures}
    for job in (UPDATE, SUMMARISE, REFINE):
        for cut in cuts_of(snapshot, job):
            if work := outstanding_work(snapshot, JOB_STEPS[job], cut):
                key, where = (None, "") if job == SUMMARISE else (cut, f" above {cut} p.e.")
                lines.append(f"{'Waiting for the night' if job == REFINE else 'Out of date'}{where}: {', '.join(work)}")
                lines += [f"failed: {step}{where}: {failures[step, key]}" for step in work if (step, key) in failures]
    return lines or ["Everything is up to date."]
