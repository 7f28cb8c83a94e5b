"""Reading files on Dask workers. They write objects to the shared folder; only the run itself writes the ledger."""

import shlex
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from iact_assets.pipeline.engine.cluster_settings import SlurmSettings
from iact_assets.pipeline.engine.snapshot import PROCESSING_VERSION, Snapshot
from iact_assets.pipeline.ingest.attempts import attempt_file, counted
from iact_assets.pipeline.settings import Settings
from iact_assets.store.cameras import NewTypeError
from iact_assets.store.layout import Layout, StoreError
from iact_assets.store.records import FileRecord

if TYPE_CHECKING:
    from distributed import Client

_LOOK_FOR_WORKERS_S = 1
_ONE_FILE_AT_A_TIME = threading.Lock()  # a file brings its own threads, and needs up to 2 GB


def attempt_on_cluster(snapshot: Snapshot, records: list[FileRecord]) -> Iterator[FileRecord]:
    """The outcomes, as they finish.

    The first camera of a type fixes its name and pixel order. So that timing cannot decide which that is, only the
    first file of a round may add types, and the others wait for a later round if they would have to.
    """
    with _connected(snapshot) as client:
        while records:
            put_off = set()
            for record, outcome in _round(client, snapshot, records):
                if outcome is None:
                    put_off.add(record.file_id)
                else:
                    yield outcome
            records = [record for record in records if record.file_id in put_off]


def _round(
    client: Client, snapshot: Snapshot, records: list[FileRecord]
) -> Iterator[tuple[FileRecord, FileRecord | None]]:
    from distributed import KilledWorker

    finished: SimpleQueue[Any] = SimpleQueue()
    waiting, release = {}, _release()
    for place, record in enumerate(counted(snapshot, record) for record in records):
        arguments = (snapshot.layout, snapshot.settings, record, record.file_id in snapshot.files, place == 0)
        future = client.submit(_attempt_on_worker, release, *arguments, pure=False, priority=-place)
        future.add_done_callback(finished.put)
        waiting[future] = record
    while waiting:
        future = _next_finished(client, finished, snapshot.settings.cluster.wait_seconds)
        record = waiting.pop(future)
        if future.cancelled():
            raise StoreError("The connection to the Dask scheduler was lost. The files read so far are kept.")
        try:
            yield record, future.result()
        except KilledWorker:
            yield record, replace(record, failure="every worker that tried to read it died")


def _next_finished(client: Client, finished: SimpleQueue, wait_s: float) -> Any:
    deadline = time.monotonic() + wait_s
    while time.monotonic() < deadline:
        try:
            return finished.get(timeout=_LOOK_FOR_WORKERS_S)
        except Empty:
            if client.status == "running" and client.nthreads():
                deadline = time.monotonic() + wait_s
    raise StoreError(f"The cluster has had no worker for {wait_s:g} s. The files read so far are kept.")


def _attempt_on_worker(
    release: str, layout: Layout, settings: Settings, record: FileRecord, is_in_use: bool, may_add_types: bool
) -> FileRecord | None:
    if release != _release():
        raise StoreError(f"A worker has iact-assets {_release()}, and this run has {release}. Install the same one.")
    if not layout.ledger_file.exists():
        raise StoreError(f"A worker cannot see {layout.root}. Every node needs it, and the files, at the same path.")
    with _ONE_FILE_AT_A_TIME:
        try:
            return attempt_file(layout, settings, record, is_in_use, may_add_types)
        except NewTypeError:
            return None


def _release() -> str:
    return f"{version('iact-assets')} (processing {PROCESSING_VERSION})"


@contextmanager
def _connected(snapshot: Snapshot) -> Iterator[Client]:
    settings = snapshot.settings.cluster
    with ExitStack() as closing:
        try:
            from distributed import Client

            where = settings.scheduler
            if settings.slurm:
                where = closing.enter_context(_slurm_cluster(snapshot.layout, settings.slurm))
            client = closing.enter_context(Client(where, timeout=min(30, settings.wait_seconds), set_as_default=False))
        except ImportError as error:
            raise StoreError(f"[cluster] needs the `cluster` extra of iact-assets: {error}") from None
        except OSError as error:
            raise StoreError(f"The Dask scheduler cannot be reached: {error}") from None
        yield client


@contextmanager
def _slurm_cluster(layout: Layout, slurm: SlurmSettings) -> Iterator[Any]:
    """Jobs are submitted while files wait, and again if they end early."""
    from dask_jobqueue import SLURMCluster

    if shutil.which("sbatch") is None:
        raise StoreError("[cluster.slurm] needs the sbatch command, which this machine lacks.")
    for path in (str(layout.root), sys.executable):
        if shlex.quote(path) != path:  # dask-jobqueue writes both into a shell script as they are
            raise StoreError(f"{path}: [cluster.slurm] needs a path of only ASCII letters, digits and _ - . /")
    no_web_pages = "127.0.0.1:0"
    with SLURMCluster(
        queue=slurm.queue,
        account=slurm.account,
        walltime=slurm.walltime,
        interface=slurm.interface,
        memory=f"{slurm.memory_gb}GB",
        cores=1,
        job_cpu=slurm.cores,
        job_name="iact-ingest",
        log_directory=str(layout.root / "slurm_logs"),
        # A scheduler runs any code that it is sent, so only holders of this run's keys may reach it.
        security=True,
        shared_temp_directory=str(layout.locks),
        scheduler_options={"dashboard": False, "dashboard_address": no_web_pages},
        worker_extra_args=["--no-dashboard", "--dashboard-address", no_web_pages],
    ) as cluster:
        cluster.adapt(minimum_jobs=1, maximum_jobs=slurm.jobs)
        yield cluster
