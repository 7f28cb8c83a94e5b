"""One asset for each step of the pipeline."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from iact_assets.defs.forcing import ForceConfig, force_if_asked
from iact_assets.defs.lineage import ancestors_of, dependencies_of
from iact_assets.defs.metadata import displayed, results_overview, schema_metadata
from iact_assets.defs.partitions import fault_of_cut, intensity_cuts
from iact_assets.defs.resources import Home
from iact_assets.defs.run_history import is_in_backfill
from iact_assets.pipeline.engine.graph import STEPS, AnyStep, outstanding_work
from iact_assets.pipeline.engine.running import StepOutcome, run_step
from iact_assets.store.objects import fingerprint
from iact_assets.store.records import Result


def _asset_for(step: AnyStep) -> dg.AssetsDefinition:
    @dg.asset(
        name=step.name,
        group_name=step.group,
        description=step.description,
        deps=dependencies_of(step),
        code_version=str(step.version),
        partitions_def=intensity_cuts if step.is_per_cut else None,
        kinds={"duckdb"} if step.views else None,
        metadata=schema_metadata(step.views[0]) if step.views else None,
        check_specs=[dg.AssetCheckSpec(name, asset=step.name, description=text) for name, text in step.checks],
        output_required=False,
    )
    def asset(
        context: dg.AssetExecutionContext, config: ForceConfig, home: Home
    ) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        partition = context.partition_key if step.is_per_cut else None
        fault = fault_of_cut(home.snapshot(), partition) if partition else None
        if fault and not is_in_backfill(context.run):
            raise dg.Failure(fault, allow_retries=False)
        outcome = StepOutcome[Any]([], 0)
        if not fault:
            force_if_asked(config, home, step.name, int(partition) if partition else None)
            outcome = run_step(home.layout, step, int(partition or 0))
        if results := outcome.results:
            overview = step.overview(results) if step.overview else results_overview(home.snapshot(), results)
            state = f"{outcome.n_computed} of {len(results)} results" if outcome.n_computed else "nothing: up to date"
            version = dg.DataVersion(fingerprint([result.fingerprint for result in results]))
            yield dg.MaterializeResult(metadata=displayed(overview | {"computed": state}), data_version=version)
        elif is_in_backfill(context.run) or _would_hold_up_work(context, home, step, int(partition or 0)):
            yield dg.MaterializeResult(metadata={"computed": f"nothing: {fault or f'it needs {step.needs}'}"})
        else:
            reason = f"Nothing to do: it needs {step.needs}."
            context.log.info(f"{step.name}: {reason}")
            context.log_event(dg.AssetObservation(step.name, partition=partition, metadata={"skipped": reason}))
        for name, _ in step.checks:
            yield _check_result(name, results)

    return asset


def _would_hold_up_work(context: dg.AssetExecutionContext, home: Home, step: AnyStep, cut: int) -> bool:
    """Dagster skips all that follows an asset which is not materialized."""
    steps = [other for other in STEPS if context.job_def.has_node_named(other.name)]
    work = outstanding_work(home.snapshot(), steps, cut)
    return any(later.name in work and step.name in ancestors_of(later) for later in steps)


def _check_result(name: str, results: list[Result[Any]]) -> dg.AssetCheckResult:
    faults = {str(result.scope): fault for result in results if (fault := result.summary.checks.get(name))}
    return dg.AssetCheckResult(check_name=name, passed=not faults, metadata=faults)


step_assets = [_asset_for(step) for step in STEPS]
