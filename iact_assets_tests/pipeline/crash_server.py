"""Runs iact commands in forks of one warm process, and can send one SIGKILL from a chosen line of its own code.

Requests and replies are lines of JSON. A place is "phase file function line".
"""

import json
import os
import signal
import sys
import threading
import traceback
from collections import Counter
from pathlib import Path

from iact_assets.cli.main import main
from iact_assets.defs import file_assets, step_assets
from iact_assets.pipeline.engine import publishing as publish

_STEP_PHASES = {"cnn_checkpoint": "training", "champion": "promotion"}
_CODE_THAT_WRITES = (
    *(f"store/{name}.py" for name in ("catalog", "changes", "event_parts", "journal", "objects")),
    *(f"pipeline/ingest/{name}.py" for name in ("attempts", "file_processing", "reading")),
    *(f"pipeline/{name}.py" for name in ("engine/running", "models/gate", "models/checkpoint")),
    *(f"learning/{name}.py" for name in ("loop/epochs", "model", "loop/progress")),
)


def count_visits(visits, kill):
    """Traces only within the phases, since tracing Dagster is slow."""
    phases = []

    def on_line(frame, event, argument):
        if event == "line":
            place = f"{phases[-1]} {Path(frame.f_code.co_filename).name} {frame.f_code.co_name} {frame.f_lineno}"
            visits[place] += 1
            if kill and (kill["place"], kill["visit"]) == (place, visits[place]):
                # A delay lets the signal land inside SQLite, DuckDB or a write.
                killer = threading.Timer(kill["delay_s"], os.kill, (os.getpid(), signal.SIGKILL))
                killer.start()
                if not kill["delay_s"]:
                    killer.join()
        return on_line

    def on_call(frame, event, argument):
        return on_line if frame.f_code.co_filename.endswith(_CODE_THAT_WRITES) else None

    def traced(function, phase_of):
        def call(*arguments, **options):
            phases.append(phase_of(*arguments))
            before = sys.gettrace()
            sys.settrace(on_call if phases[-1] else None)
            try:
                return function(*arguments, **options)
            finally:
                sys.settrace(before)
                phases.pop()

        return call

    file_assets.ingest_files = traced(file_assets.ingest_files, lambda *_: "ingest")
    step_assets.run_step = traced(step_assets.run_step, lambda layout, step, cut: _STEP_PHASES.get(step.name))
    publish.publish_catalog = traced(publish.publish_catalog, lambda *_: "publishing")


def run_command(arguments):
    sys.argv = ["iact", *arguments]
    try:
        main()
    except SystemExit as ending:
        return ending.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
    return 1


def answer(request, folder):
    output, visits_file = folder / "output", folder / "visits.json"
    visits_file.write_text("{}")
    with output.open("w") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    if request.get("warms_up"):
        status = run_command(request["arguments"])
    elif child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    else:
        visits = Counter()
        if request.get("kill") or request.get("counts_visits"):
            count_visits(visits, request.get("kill"))
        status = run_command(request["arguments"])
        visits_file.write_text(json.dumps(visits))
        os._exit(status)
    return {"status": status, "output": output.read_text(), "visits": json.loads(visits_file.read_text())}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with os.fdopen(os.dup(1), "w") as replies:
        for line in sys.stdin:
            print(json.dumps(answer(json.loads(line), folder)), file=replies, flush=True)
