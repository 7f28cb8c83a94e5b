"""iact models: the registry."""

import os
from typing import Annotated

import typer

from iact_assets.cli.console import CutOption, HomeOption, open_home, print_table
from iact_assets.cli.results import print_scores
from iact_assets.pipeline.engine.context import HOME_VARIABLE
from iact_assets.pipeline.engine.snapshot import Snapshot
from iact_assets.pipeline.models import user_decisions
from iact_assets.store.records import Decision

app = typer.Typer(help="List, compare, promote, pin and roll back models.", rich_markup_mode=None)
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL_ID")]
OptionalModel = Annotated[str | None, typer.Argument(metavar="[MODEL_ID]", help="Default: the champion.")]
CameraOption = Annotated[str | None, typer.Option(help="A telescope type.")]


@app.callback(invoke_without_command=True)
def without_subcommand(context: typer.Context, home: HomeOption = None) -> None:
    if home:
        os.environ[HOME_VARIABLE] = str(home)
    if context.invoked_subcommand is None:
        list_models()


@app.command("list")
def list_models(cut: CutOption = None, home: HomeOption = None) -> None:
    """Every model, oldest first, with its test figures."""
    snapshot = Snapshot.take(open_home(home))
    models = [model for model in snapshot.registry.models.values() if cut in (None, model.intensity_cut)]
    if models:
        ordered = sorted(models, key=lambda model: (model.camera, model.intensity_cut))
        print_scores(snapshot, [model.model_id for model in ordered])
    else:
        print("There are no models. `iact run` trains them.")


@app.command()
def compare(model_ids: Annotated[list[str], typer.Argument(metavar="MODEL_ID...")], home: HomeOption = None) -> None:
    """Test figures with their errors, and what the models were made from."""
    snapshot = Snapshot.take(open_home(home))
    models = [snapshot.registry.model(model_id) for model_id in model_ids]
    print_scores(snapshot, model_ids, with_errors=True)
    print()
    facts = ("kind", "parent_id", "n_train", "data_fingerprint", "seed", "code_version", "created_at")
    rows = [[name, *(getattr(model, name) for model in models)] for name in facts]
    for name in sorted({name for model in models for name in model.settings}):
        if len({str(model.settings.get(name)) for model in models}) > 1:
            rows.append([name, *(model.settings.get(name) for model in models)])
    print_table(["", *model_ids], rows)


@app.command()
def history(cut: CutOption = None, home: HomeOption = None) -> None:
    """Every decision about a champion, with its reason."""
    decisions = Snapshot.take(open_home(home)).ledger.decisions
    rows = [(d.decided_at[:19], d.action, d.model_id, d.reason) for d in decisions if cut in (None, d.cut)]
    print_table(("time (UTC)", "action", "model", "reason"), rows)


@app.command()
def promote(model_id: ModelArgument, reason: str = "promoted by a user", home: HomeOption = None) -> None:
    """Make a network the champion of its camera and cut, whatever the gate said."""
    _print(user_decisions.promote(open_home(home), model_id, reason))


@app.command()
def pin(
    model_id: OptionalModel = None, cut: CutOption = None, camera: CameraOption = None, home: HomeOption = None
) -> None:
    """Keep a model as champion until it is unpinned."""
    _print(user_decisions.pin(open_home(home), user_decisions.Choice(model_id, camera, cut)))


@app.command()
def unpin(
    model_id: OptionalModel = None, cut: CutOption = None, camera: CameraOption = None, home: HomeOption = None
) -> None:
    """Let challengers take over again."""
    _print(user_decisions.unpin(open_home(home), user_decisions.Choice(model_id, camera, cut)))


@app.command()
def rollback(
    model_id: OptionalModel = None, cut: CutOption = None, camera: CameraOption = None, home: HomeOption = None
) -> None:
    """Give the title back to the champion before."""
    _print(user_decisions.roll_back(open_home(home), user_decisions.Choice(model_id, camera, cut)))


def _print(decisions: list[Decision]) -> None:
    for decision in decisions:
        print(f"{decision.camera} above {decision.cut} p.e.: {decision.action} {decision.model_id}")
    print("`iact run` updates what depends on the champion.")
