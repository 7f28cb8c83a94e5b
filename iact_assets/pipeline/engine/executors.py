"""Doing work on Dask workers. They write objects to the shared folder; only the run itself writes the ledger."""

import shlex
import shutil
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from iact_assets.pipeline.engine.cluster_settings import SlurmSettings
from iact_assets.pipeline.engine.context import Context
from iact_assets.pipeline.engine.shelves import READING_VERSION
from iact_assets.store.layout import Layout, StoreError

if TYPE_CHECKING:
    from distributed import Client

_LOOK_FOR_WORKERS_S = 1
_ONE_TASK_AT_A_TIME = threading.Lock()  # a task brings its own threads, and needs up to 2 GB


def on_workers[T](
    client: Client, context: Context, jobs: Sequence[Callable[[], T]], if_killed: Callable[[int], T]
) -> Iterator[tuple[int, T]]:
    """Each job's place and answer, as they finish. `if_killed` answers for one that every worker died on."""
    from distributed import KilledWorker

    finished: SimpleQueue[Any] = SimpleQueue()
    waiting, release = {}, _release()
    for place, job in enumerate(jobs):
        future = client.submit(_on_worker, release, context.layout, job, pure=False, priority=-place)
        future.add_done_callback(finished.put)
        waiting[future] = place
    while waiting:
        future = _next_finished(client, finished, context.settings.cluster.wait_seconds)
        place = waiting.pop(future)
        if future.cancelled():
            raise StoreError("The connection to the Dask scheduler was lost. The files read so far are kept.")
        try:
            yield place, future.result()
        except KilledWorker:
            yield place, if_killed(place)


def _next_finished(client: Client, finished: SimpleQueue, wait_s: float) -> Any:
    deadline = time.monotonic() + wait_s
    while time.monotonic() < deadline:
        try:
            return finished.get(timeout=_LOOK_FOR_WORKERS_S)
        except Empty:
            with suppress(OSError):  # a connection that has dropped is opened anew the next time
                if client.status == "running" and client.nthreads():
                    deadline = time.monotonic() + wait_s
    raise StoreError(f"The cluster has had no worker for {wait_s:g} s. The files read so far are kept.")


def _on_worker[T](release: str, layout: Layout, job: Callable[[], T]) -> T:
    if release != _release():
        raise StoreError(f"A worker has iact-assets {_release()}, and this run has {release}. Install the same one.")
    if not layout.ledger_file.exists():
        raise StoreError(f"A worker cannot see {layout.root}. Every node needs it, and the files, at the same path.")
    with _ONE_TASK_AT_A_TIME:
        return job()


def _release() -> str:
    return f"{version('iact-assets')} (readers {READING_VERSION})"


@contextmanager
def connected(context: Context) -> Iterator[Client]:
    settings = context.settings.cluster
    with ExitStack() as closing:
        try:
            from distributed import Client

            where = settings.scheduler
            if settings.slurm:
                where = closing.enter_context(_slurm_cluster(context.layout, settings.slurm))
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
        security=_temporary_keys(),
        shared_temp_directory=str(layout.locks),
        scheduler_options={"dashboard": False, "dashboard_address": no_web_pages},
        worker_extra_args=["--no-dashboard", "--dashboard-address", no_web_pages],
    ) as cluster:
        cluster.adapt(minimum_jobs=1, maximum_jobs=slurm.jobs)
        yield cluster


def _temporary_keys() -> Any:
    """OpenSSL writes to a peer that has hung up, and Python then fails every other connection of that thread with the
    error of that write (CPython issue 148594). These options leave it nothing to write."""
    from distributed import Security

    def quietened(arguments: dict[str, Any]) -> dict[str, Any]:
        arguments["ssl_context"].options |= ssl.OP_IGNORE_UNEXPECTED_EOF
        return arguments

    class QuietSecurity(Security):
        def get_connection_args(self, role: str) -> dict[str, Any]:
            return quietened(super().get_connection_args(role))

        def get_listen_args(self, role: str) -> dict[str, Any]:
            arguments = quietened(super().get_listen_args(role))
            arguments["ssl_context"].num_tickets = 0
            return arguments

    return QuietSecurity.temporary()
