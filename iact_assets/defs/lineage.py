"""Dagster's lineage, from what each step reads."""

from functools import cache

import dagster as dg

from iact_assets.pipeline.engine.graph import STEPS, AnyStep
from iact_assets.pipeline.engine.step import FileAsset, Step


def sources_of(step: AnyStep) -> list[AnyStep | FileAsset]:
    """Every gate names the champion, so a step that uses it by day also follows from the night's."""
    uses_champion = not step.is_nightly and any(isinstance(read, Step) and read.is_decision for read in step.reads)
    return list(dict.fromkeys([*step.reads, *(gate for gate in STEPS if gate.is_decision and uses_champion)]))


@cache
def ancestors_of(step: AnyStep) -> frozenset[str]:
    sources = sources_of(step)
    further = (ancestors_of(source) for source in sources if isinstance(source, Step))
    return frozenset(source.name for source in sources).union(*further)


def dependencies_of(step: AnyStep) -> list[dg.AssetDep]:
    return [
        dg.AssetDep(source.name, partition_mapping=dg.AllPartitionMapping() if isinstance(source, FileAsset) else None)
        for source in sources_of(step)
    ]
