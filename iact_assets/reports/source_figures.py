"""Figures of a source's detection and of the telescope's response."""

from collections.abc import Mapping

import numpy as np
from astropy import units as u
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from pyirf.spectral import CRAB_HEGRA

from iact_assets.analysis.irfs import Irfs
from iact_assets.analysis.regions import theta2_edges_deg2
from iact_assets.analysis.response import Response
from iact_assets.analysis.selection import Cuts
from iact_assets.analysis.sky_map import HALF_WIDTH_IN_OFFSETS, significance_map
from iact_assets.analysis.tally import Tally
from iact_assets.reports.figures import new_figure

DPI = 95
FEW_PROTONS = 10
_PANEL_INCHES = (4.0, 3.4)
_CURVES = {
    "angular_resolution": ("Angular resolution", "68% containment / deg"),
    "energy_resolution": ("Energy resolution", "68% of |reco / true - 1|"),
    "min_gammaness": ("Gammaness cut", "lowest gammaness kept"),
    "max_theta": ("Theta cut", "largest theta kept / deg"),
}


def detection_figure(detection: Tally, cuts: Cuts) -> Figure:
    """Theta-squared, the sky map, and significance against time."""
    figure, (theta2, sky, growth) = new_figure(3, panel_inches=_PANEL_INCHES)
    _draw_theta2(theta2, detection, cuts)
    _draw_sky_map(sky, detection, cuts)
    live_time_s, so_far, alone = detection.growth()
    unit, unit_s = ("h", 3600) if live_time_s[-1] > 7200 else ("min", 60)
    is_by_run = len(alone) == detection.totals()["n_runs"]
    growth.plot([0, *live_time_s / unit_s], [0, *so_far], "o-", label="all runs so far")
    growth.plot(live_time_s / unit_s, alone, "s", fillstyle="none", label="each run" if is_by_run else "each stretch")
    growth.axhline(5, color="0.6", linestyle=":")
    growth.set(
        xlabel=f"live time / {unit}", ylabel="Li & Ma significance / \N{GREEK SMALL LETTER SIGMA}", title="Significance"
    )
    growth.legend(fontsize="small")
    return figure


def sensitivity_figure(by_model: Mapping[str, Irfs], hours: float) -> Figure | None:
    """None if no model has a sensitivity."""
    if not any(np.isfinite(irfs.performance["flux_sensitivity"]).any() for irfs in by_model.values()):
        return None
    figure, (axes,) = new_figure(panel_inches=(7, 4.2))
    for number, (name, irfs) in enumerate(by_model.items()):
        table, centres = irfs.performance, _centres(irfs.cuts.energy_edges_tev)
        flux = table["flux_sensitivity"]
        factor = 1 + table["relative_sensitivity_uncert"] / table["relative_sensitivity"]
        widths = np.abs([table["reco_energy_low"], table["reco_energy_high"]] - centres)
        errors = np.abs([flux / factor, flux * factor] - flux)
        axes.errorbar(centres, flux, errors, widths, fmt="o", color=f"C{number}", label=name)
        few = table["n_protons"] < FEW_PROTONS
        axes.plot(centres[few], flux[few], "o", color=f"C{number}", markerfacecolor="white", zorder=3)
    axes.set(xscale="log", yscale="log", xlabel="reconstructed energy / TeV")
    axes.set(ylabel=r"$E^2\,dN/dE$ / (erg cm$^{-2}$ s$^{-1}$)", title=f"Differential sensitivity in {hours:g} h")
    energy, (lowest, highest) = np.array(axes.get_xlim()) * u.TeV, axes.get_ylim()
    axes.set_ylim(lowest / 4, highest * 2)
    crab = (energy**2 * CRAB_HEGRA(energy)).to_value("erg cm-2 s-1")
    for share, style in ((1, "-"), (0.1, "--")):
        axes.plot(energy.value, share * crab, style, color="0.6", label=f"{share:.0%} Crab", scalex=False)
    axes.legend(fontsize="small")
    return figure


def response_figure(by_model: Mapping[str, Irfs]) -> Figure:
    """Effective area, resolutions and cuts of each model, and the first one's dispersion, as far as they are known."""
    first = next(iter(by_model.values()))
    curves = [column for column in _CURVES if np.isfinite(first.performance[column]).any()]
    n_panels = len(curves) + (2 if first.response else 0)
    n_columns = 2 if n_panels == 4 else min(n_panels, 3)
    figure, panels = new_figure(n_columns, -(-n_panels // n_columns), panel_inches=(4.0, 3.1))
    for unused in panels[n_panels:]:
        unused.remove()
    if first.response:
        _draw_areas(panels.pop(0), by_model)
        _draw_dispersion(panels.pop(0), first.response, _wobble_ring(first.response, first.cuts))
    for axes, column in zip(panels, curves, strict=False):
        for name, irfs in by_model.items():
            axes.plot(_centres(irfs.cuts.energy_edges_tev), irfs.performance[column], ".-", label=name)
        axes.set(xscale="log", xlabel="reconstructed energy / TeV", title=_CURVES[column][0], ylabel=_CURVES[column][1])
    panels[0].legend(fontsize="small")
    return figure


def _wobble_ring(response: Response, cuts: Cuts) -> int:
    return int(np.digitize(cuts.wobble_offset_deg, response.offset_edges_deg[1:-1]))


def _draw_areas(axes: Axes, by_model: Mapping[str, Irfs]) -> None:
    for number, irfs in enumerate(by_model.values()):
        if response := irfs.response:
            ring = _wobble_ring(response, irfs.cuts)
            points = np.array(
                [_centres(response.true_edges_tev), response.area_m2[:, ring], response.area_uncert_m2[:, ring]]
            )
            energy_tev, area_m2, error_m2 = points[:, points[1] > 0]
            axes.errorbar(energy_tev, area_m2, error_m2, fmt=".-", color=f"C{number}")
            axes.set_title("Effective area, {:.2g} to {:.2g} deg off axis".format(*response.offset_edges_deg[ring:]))
    axes.set(xscale="log", xlabel="true energy / TeV", ylabel="area after cuts / m$^2$")
    axes.set_yscale("log" if any(np.size(line.get_xydata()) for line in axes.lines) else "linear")


def _draw_dispersion(axes: Axes, response: Response, ring: int) -> None:
    is_seen = response.area_m2[:, [ring]] > 0
    shares = response.dispersion[..., ring] * np.diff(response.migration_edges) * is_seen
    mesh = axes.pcolormesh(response.true_edges_tev, response.migration_edges, shares.T, cmap="Blues")
    axes.set(xscale="log", yscale="log", ylim=(0.2, 5), title="Energy dispersion of the network")
    axes.set(xlabel="true energy / TeV", ylabel="reco / true energy")
    axes.set_yticks([0.2, 0.5, 1, 2, 5], ["0.2", "0.5", "1", "2", "5"])
    axes.set_yticks([], minor=True)
    axes.figure.colorbar(mesh, ax=axes, label="share of gammas")


def _draw_theta2(axes: Axes, detection: Tally, cuts: Cuts) -> None:
    edges, (on, off) = theta2_edges_deg2(cuts), detection.counts.theta2
    axes.stairs(off * detection.alpha, edges, fill=True, color="0.8", label=f"OFF, mean of {cuts.n_off_regions}")
    axes.errorbar((edges[:-1] + edges[1:]) / 2, on, np.sqrt(on), fmt=".", label="ON")
    axes.axvline(float(np.median(cuts.max_theta_deg)) ** 2, color="C1", linestyle="--", label="median theta cut")
    axes.set(xlabel=r"$\theta^2$ / deg$^2$", ylabel="gamma-like events", title="Theta-squared", xlim=edges[[0, -1]])
    axes.legend(fontsize="small")


def _draw_sky_map(axes: Axes, detection: Tally, cuts: Cuts) -> None:
    half_width, radius = HALF_WIDTH_IN_OFFSETS * cuts.wobble_offset_deg, float(np.median(cuts.max_theta_deg))
    sigma = significance_map(detection.maps, cuts.wobble_offset_deg, radius)
    limit = max(5.0, float(np.abs(np.nan_to_num(sigma)).max()))
    extent = (-half_width, half_width, -half_width, half_width)
    image = axes.imshow(sigma, origin="lower", extent=extent, cmap="RdBu_r", vmin=-limit, vmax=limit)
    axes.add_patch(Circle((0, 0), radius, fill=False, color="black", linewidth=0.8))
    axes.invert_xaxis()
    source = detection.source
    axes.set(xlabel=f"east of RA {source.ra_deg:.3f} / deg", ylabel=f"north of Dec {source.dec_deg:.3f} / deg")
    axes.set(title=f"Sky map, within {radius:.2f} deg", facecolor="0.85")
    axes.figure.colorbar(image, ax=axes, label="significance / \N{GREEK SMALL LETTER SIGMA}", shrink=0.85)


def _centres(edges: np.ndarray) -> np.ndarray:
    return np.sqrt(edges[:-1] * edges[1:])
