"""iact.toml. Every key is optional, and unknown keys are refused."""

import tomllib
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from iact_assets.analysis.settings import AnalysisSettings, SelectionSettings, SourceSettings
from iact_assets.learning.refinement.settings import RefinementSettings
from iact_assets.learning.settings import TrainingSettings
from iact_assets.pipeline.engine.cluster_settings import ClusterSettings
from iact_assets.science.cleaning_settings import Cleaning, default_cleaning
from iact_assets.science.file_facts import Target

MAX_SETTINGS_BYTES = 1 << 20
MAX_CUTS = 20


class SettingsError(Exception):
    """The message names the file, the key and the cause."""


@dataclass(frozen=True)
class AutomationSettings:
    settle_seconds: float = 30.0
    """How long a file must stay unchanged before the sensor takes it."""
    tick_seconds: int = 15
    """How often the sensors look."""
    max_attempts: int = 3
    nightly_cron: str = "0 2 * * *"
    timezone: str = "UTC"
    keep_replaced_hours: float = 24.0
    """How long replaced data stays on disk, for queries that have already started."""

    def __post_init__(self) -> None:
        if not (self.settle_seconds >= 0 and self.keep_replaced_hours >= 0 and self.max_attempts >= 1):
            raise ValueError("times must not be negative, and max_attempts must be at least 1")
        if self.tick_seconds < 5:
            raise ValueError(f"tick_seconds is {self.tick_seconds}; Dagster looks at most every 5 s")
        if len(self.nightly_cron.split()) != 5:
            raise ValueError(f"nightly_cron is {self.nightly_cron!r}; it needs five fields, like '0 2 * * *'")
        try:
            if self.timezone != "UTC":
                ZoneInfo(self.timezone)
        except ZoneInfoNotFoundError:
            raise ValueError(f"timezone is {self.timezone!r}; give a name like 'Asia/Irkutsk'") from None


@dataclass(frozen=True)
class Settings:
    __pydantic_config__ = {"extra": "forbid", "allow_inf_nan": False}  # noqa: RUF012

    intensity_cuts: tuple[int, ...] = (50, 300, 1000)
    cleaning: dict[str, Any] = field(default_factory=dict)
    """Keys of Cleaning for every camera, and a table of them for each camera that differs."""
    training: TrainingSettings = field(default_factory=TrainingSettings)
    refinement: RefinementSettings = field(default_factory=RefinementSettings)
    source: tuple[SourceSettings, ...] = ()
    selection: SelectionSettings = field(default_factory=SelectionSettings)
    analysis: AnalysisSettings = field(default_factory=AnalysisSettings)
    automation: AutomationSettings = field(default_factory=AutomationSettings)
    cluster: ClusterSettings = field(default_factory=ClusterSettings)

    def __post_init__(self) -> None:
        cuts = self.intensity_cuts
        if not 0 < len(cuts) <= MAX_CUTS or not 0 <= min(cuts) <= max(cuts) < 10**9 or len(set(cuts)) < len(cuts):
            raise ValueError(f"intensity_cuts is {list(cuts)}; give 1 to {MAX_CUTS} different numbers of p.e.")
        if self.refinement.teacher_cut not in (None, *cuts):
            raise ValueError(f"refinement.teacher_cut is {self.refinement.teacher_cut}; choose one of {self.cuts}")
        names = [target.name for target in self.targets]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"source: two are named {repeated[0]!r}; give each a name of its own")
        for camera in ("", "TAIGA", *self.cameras_with_own_cleaning):
            self.cleaning_for("TAIGA" if camera.upper() == "TAIGA" else camera)

    @property
    def cuts(self) -> list[int]:
        return sorted(self.intensity_cuts)

    @property
    def targets(self) -> list[Target]:
        return [
            Target(s.name, s.ra_deg, s.dec_deg) for s in self.source if s.ra_deg is not None and s.dec_deg is not None
        ]

    @property
    def cameras_with_own_cleaning(self) -> list[str]:
        return [name for name, value in self.cleaning.items() if isinstance(value, dict)]

    def cleaning_for(self, camera: str, name_in_file: str = "") -> Cleaning:
        """A camera's table may be named after its telescope type or as its file calls it, in any case."""
        given = {key: value for key, value in self.cleaning.items() if not isinstance(value, dict)}
        section = "cleaning"
        for wanted in (camera, name_in_file):
            for name in self.cameras_with_own_cleaning:
                if name.lower() == wanted.lower():
                    given, section = given | self.cleaning[name], f"cleaning.{name}"
        if not given:
            return default_cleaning(camera)
        if unknown := given.keys() - {known.name for known in fields(Cleaning)}:
            raise ValueError(f"{section}.{min(unknown)}: unknown key")
        usual = default_cleaning(camera, given.get("method", "tailcuts"))
        cleaning: Cleaning = _validated(Cleaning, asdict(usual) | given, (section,))
        return cleaning


def load_settings(path: Path) -> Settings:
    if not path.exists():
        return Settings()
    try:
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise ValueError(f"is larger than {MAX_SETTINGS_BYTES:,} bytes")
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(values.get("source"), dict):
            values["source"] = [_validated(SourceSettings, values["source"], ("source",))]
        settings: Settings = _validated(Settings, values)
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: is not UTF-8 text, which TOML requires") from None
    except ValueError as error:
        raise SettingsError(f"{path}: {error}") from None
    return settings


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _validated(kind: type, values: dict[str, Any], section: tuple[str, ...] = ()) -> Any:
    from pydantic import ValidationError

    try:
        return _adapter(kind).validate_python(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(map(str, (*section, *problem["loc"])))
            is_unknown = problem["type"] == "unexpected_keyword_argument"
            cause = "unknown key" if is_unknown else problem["msg"].removeprefix("Value error, ")
            problems.append(f"{key}: {cause}" if key else cause)
        raise ValueError("; ".join(problems)) from None
