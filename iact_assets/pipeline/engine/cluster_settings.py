"""[cluster] in iact.toml: where files are read, if not on this machine."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class SlurmSettings:
    jobs: int = 10
    """The most that run at once. Each reads one file at a time."""
    queue: str | None = None
    account: str | None = None
    cores: int = 1
    memory_gb: float = 4.0
    walltime: str = "04:00:00"
    interface: str | None = None
    """The network interface on which the nodes reach this machine."""

    def __post_init__(self) -> None:
        if min(self.jobs, self.cores) < 1 or self.memory_gb <= 0:
            raise ValueError("jobs, cores and memory_gb must be positive")
        for name in ("queue", "account", "walltime", "interface"):
            # They become lines of a shell script.
            if (value := getattr(self, name)) is not None and not re.fullmatch(r"[\w.,:@+-]+", value):
                raise ValueError(f"{name} is {value!r}; it may hold only letters, digits and _ . , : @ + -")


@dataclass(frozen=True)
class ClusterSettings:
    scheduler: str | None = None
    """The address of a running Dask scheduler."""
    slurm: SlurmSettings | None = None
    wait_seconds: float = 3600.0
    """How long a run goes on waiting while the cluster has no worker."""

    def __post_init__(self) -> None:
        if self.scheduler is not None and self.slurm is not None:
            raise ValueError("give scheduler or [cluster.slurm], not both")
        if self.scheduler is not None and not re.fullmatch(r"((tcp|tls)://)?[^\s/]+:\d{1,5}", self.scheduler):
            raise ValueError(f"scheduler is {self.scheduler!r}; give an address like 'tcp://node1:8786'")
        if self.wait_seconds <= 0:
            raise ValueError(f"wait_seconds is {self.wait_seconds}; it must be positive")

    @property
    def is_used(self) -> bool:
        return self.scheduler is not None or self.slurm is not None
