"""How many showers the simulation files threw at one telescope, with each production counted once."""

from dataclasses import dataclass, replace

import numpy as np

from iact_assets.pipeline.engine.context import Context, FilePart
from iact_assets.science.file_facts import Production, Role, n_telescopes_like
from iact_assets.store.event_parts import read_roster


@dataclass(frozen=True)
class Thrown:
    production: Production
    role: Role | None
    zenith_deg: float | None


def thrown_productions(
    context: Context, parts: list[FilePart], untriggered: list[Production]
) -> tuple[list[Thrown], dict[str, dict[int, int]]]:
    """Also gives, for each file and obs_id, the number of its production in that list.

    Equal productions are one only if their files share images; two may otherwise just reuse a run number.
    """
    by_file: dict[str, list[FilePart]] = {}
    for found in sorted(parts, key=lambda found: found.shadow is not None):
        by_file.setdefault(found.file_id, []).append(found)
    thrown: list[Thrown] = []
    numbers: dict[str, dict[int, int]] = {}
    seen: dict[Production, int] = {}
    setups: dict[Production, tuple[Thrown, int]] = {}
    for file_id, (first, *others) in by_file.items():
        if not first.file.info.productions:
            continue
        roster = read_roster(context.folder_of(first.file), ["part", "tel_id"])
        tel_ids = np.unique(roster["tel_id"][np.isin(roster["part"], [f.part.number for f in (first, *others)])])
        n_telescopes = n_telescopes_like(first.file.info.telescopes, tel_ids.tolist())
        for listed in first.file.info.productions:
            altitude_deg = listed.pointing_alt_deg
            zenith_deg = first.part.statistics["zenith_deg"] if altitude_deg is None else 90 - altitude_deg
            own = Thrown(replace(listed, n_thrown=listed.n_thrown * n_telescopes), first.record.role, zenith_deg)
            identity = replace(listed, n_thrown=0)
            setups[replace(identity, obs_id=0)] = own, n_telescopes
            if first.shadow is None or identity not in seen:
                seen[identity] = len(thrown)
                thrown.append(own)
            elif own.production.n_thrown > thrown[seen[identity]].production.n_thrown:
                thrown[seen[identity]] = own
            numbers.setdefault(file_id, {})[listed.obs_id] = seen[identity]
    # A file in which nothing triggered names no camera. It belongs with the productions that were set up like it.
    for production in sorted(set(untriggered), key=repr):
        if setup := setups.get(replace(production, obs_id=0, n_thrown=0)):
            thrown.append(replace(setup[0], production=replace(production, n_thrown=production.n_thrown * setup[1])))
    return thrown, numbers
