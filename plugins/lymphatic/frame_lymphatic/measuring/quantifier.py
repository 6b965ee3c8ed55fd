"""The quantifier of the lymphatic pipelines, and its checks that the walls lie on something."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from frame import AnatomyError, Context, Findings, Image, Measurement, Mesh, Model, Quantifier
from frame_lymphatic.measuring.contraction import contraction
from frame_lymphatic.measuring.figures import vessel_figures
from frame_lymphatic.measuring.sections import NO_OUTER_WALL, Sections
from frame_lymphatic.measuring.valves import valve_distances
from frame_lymphatic.rings import UM, interpolated, walls_of
from frame_lymphatic.sampling import profiles
from frame_lymphatic.tracking.tracker import stack_of, wall_edges

_HEADLINE = ("inner_diameter_mean", "outer_diameter_mean", "wall_thickness_mean", "lumen_volume", "valve_position")
# The thickness's uncertainty, as shares of what the blur adds and of the thickness, was set on phantoms.
_DOUBT_OF_BLUR, _LEAST_DOUBT, _MOST_DOUBT = 0.25, 0.04, 0.25
_USUAL_DIAMETERS_UM = (8, 1000)


class VesselWalls(Quantifier):
    """Diameters, areas and wall thickness along the axis; volumes; valves; and contraction in a time series."""

    kinds = ("surface",)

    review_below: float = Field(0.0, ge=0, le=1, description="The detector's mean confidence that asks for review.")
    refuse_below: float = Field(0.0, ge=0, le=1, description="The detector's mean confidence that is no vessel.")

    def quantify(self, model: Model, context: Context) -> Findings:
        image = stack_of(context)
        sections = Sections.of(walls_of(model), image)
        measurements = sections.measurements()
        found = context.segmentation is None
        if found:
            self._check_confidence(context)
            _check_open(sections, image)
            _check_walls(sections, image, context)
            measurements |= _with_blur(measurements, sections, image, context)
        _check_coverage(sections, context)

        blind = NO_OUTER_WALL if "outer" not in sections.radii else None if context.has_scan else "No stack was given."
        valves = [] if blind else valve_distances(sections, image)
        measurements["valve_count"] = Measurement(None, "1", blind) if blind else Measurement(len(valves), "1")
        measurements["valve_position"] = (
            Measurement(valves[0] / UM, "um") if valves else Measurement(None, "um", blind or "No valve was seen.")
        )
        places = (
            interpolated(np.array(valves), sections.distances, sections.axis.centres) if valves else np.empty((0, 3))
        )
        centres = sections.axis.centres[sections.rows]
        findings = Findings(
            measurements,
            {"profile": sections.table()},
            lambda: vessel_figures(sections, valves),
            _HEADLINE,
            {"axis": Mesh(centres, lines=[np.arange(len(centres))])},
            {"valve" if number == 1 else f"valve_{number}": at for number, at in enumerate(places, start=1)},
        )
        if found and len(context.image.frames) > 1:
            return Findings.joined([findings, contraction(sections, context)])
        return findings

    def _check_confidence(self, context: Context) -> None:
        seen = np.concatenate([[], *(offsets.confidence for offsets in context.evidence.values())])
        if not len(seen):
            return
        confidence = float(seen.sum() / max(np.count_nonzero(seen), 1))
        if confidence < self.refuse_below:
            raise AnatomyError("No vessel was found: what is hollow in the stack has no walls that can be told apart.")
        if confidence < self.review_below:
            context.flag("The detector is unsure of the walls: they are faint, blurred, or unlike those it has learnt.")


def _with_blur(
    measurements: dict[str, Measurement], sections: Sections, image: Image, context: Context
) -> dict[str, Measurement]:
    """The more the blur widens a wall, the less its own thickness shows."""
    thickness = measurements["wall_thickness_mean"].value or 0.0
    inner, outer = wall_edges(image, sections.axis.rings(sections.radii["outer"])[sections.rows])
    doubt = _DOUBT_OF_BLUR * max((outer - inner) / UM - thickness, 0) + _LEAST_DOUBT * thickness
    share = doubt / max(thickness, 1e-9)
    if share > _MOST_DOUBT:
        context.flag("The wall is much thinner than the microscope's blur, so its thickness and volume are uncertain.")
    volume = measurements["wall_volume"]
    return {
        "wall_thickness_mean": replace(measurements["wall_thickness_mean"], uncertainty=abs(doubt)),
        "wall_volume": replace(volume, uncertainty=abs(share * (volume.value or 0))),
    }


def _check_open(sections: Sections, image: Image) -> None:
    """A short piece passes for a tube only if whole rings of it were imaged, and nothing closes its lumen."""
    length = sections.profile["distance"][-1] / sections.profile["outer_diameter"].mean()
    if length > 1.5:
        return
    axis, (inner, outer) = sections.axis, sections.radii.values()
    lumen = profiles(
        image, axis.centres[:, None], inner[..., None] * axis.spokes(), np.sqrt(np.linspace(0.02, 0.6, 12))
    )
    wall = profiles(image, axis.rings((inner + outer) / 2), axis.spokes(), np.zeros(1))
    rows = (np.isfinite(lumen).mean(axis=(1, 2)) > 0.25) & np.isfinite(wall).any(axis=(1, 2))
    floor = np.nanquantile(lumen, 0.1)
    filled = np.nanquantile(lumen[rows], 0.3, axis=(1, 2)) - floor > 0.6 * (np.nanmean(wall[rows], axis=(1, 2)) - floor)
    shares = sections.profile["share_in_stack"]
    if filled.any() or shares.max() < 0.95 or (length < 0.5 and shares.mean() < 0.8):
        raise AnatomyError(
            "No vessel was found. What is hollow in the stack is short, and closed or only partly imaged."
        )


def _check_walls(sections: Sections, image: Image, context: Context) -> None:
    """By the stack alone, whatever detector placed them: the wall must be brighter than both its sides."""
    from scipy.ndimage import uniform_filter

    inner, outer, rows = sections.radii["inner"], sections.radii["outer"], sections.rows
    if (sections.thickness[rows] <= 0).any():
        context.flag("The inner wall crosses the outer in places.")
    thickness = sections.thickness[rows][sections.inside[rows]]
    if np.quantile(thickness, 0.995) > 2 * np.median(thickness) + 0.1 * inner.mean():
        context.flag("The wall is several times its usual thickness in places. It may lie on a valve or on debris.")
    spokes = sections.axis.spokes()
    margin = np.maximum(0.15 * outer.mean(), 1.5 * np.linalg.norm(spokes @ image.affine[:3, :3], axis=-1))
    within, wall, beyond = (
        profiles(
            image, sections.axis.rings(radii), spokes * (outer - inner).mean(), np.linspace(-0.3, 0.3, 3)[:, None]
        )[rows, :, 0]
        for radii in (np.maximum(inner - margin, 0.3 * inner), (inner + outer) / 2, outer + margin)
    )
    rises = [uniform_filter(np.nan_to_num(wall - side), (3, 5), mode=("nearest", "wrap")) for side in (within, beyond)]
    judged = np.isfinite(wall + within + beyond)
    shown = float((np.minimum(*rises) > 0)[judged].mean()) if judged.any() else 0.0
    if shown < 0.5:
        raise AnatomyError("No vessel was found: less than half of the walls that were fitted lie on anything bright.")
    if shown < 0.8:
        context.flag(f"Only {shown:.0%} of the wall stands out from its surroundings; the rest is interpolated.")
    across = sections.profile["inner_width_min"].mean() * UM
    if across < 3 * np.linalg.norm(spokes @ image.affine[:3, :3], axis=-1).max():
        context.flag("The lumen is under three voxels across, which is too coarse to measure well.")


def _check_coverage(sections: Sections, context: Context) -> None:
    shares = sections.profile["share_in_stack"]
    if shares.mean() < 0.8 or shares.max() < 0.9:
        context.flag(
            f"Only {shares.mean():.0%} of the vessel's circumference lies in the stack. "
            "Diameters and areas rest on a guess at the rest."
        )
    diameter = sections.profile["inner_diameter"].mean()
    if not _USUAL_DIAMETERS_UM[0] < diameter < _USUAL_DIAMETERS_UM[1]:
        context.flag(f"A lumen of {diameter:.3g} µm is no lymphatic vessel's. Check the voxel size, which is in µm.")
