"""The TAVI sizing quantifier: measures the root, and decides how far the figures can be trusted."""

import math

import numpy as np
from pydantic import Field

from frame import AnatomyError, Context, Findings, Image, InputError, Measurement, Model, Quantifier
from frame_aortic_root.anatomy import COMMISSURES, CORONARIES, HINGES, JUNCTION, lower_edge
from frame_aortic_root.figures import root_figures
from frame_aortic_root.sizing import RootSections

# Nothing in or beside a root is this dark but the padding outside a scanner's field of view.
_PADDING_HU = -700
# How far the mesh may leave a hinge from where it was seen.
_HINGE_MM = 2.0
# No ostium is so wide that its lower edge lies this far from its centre.
_OSTIUM_MM = 5.0
# Probabilities that a landmark lies near where it was seen.
_SURE, _LIKELY = 0.7, 0.5
# Wide limits for adults, in the measurements' units. A value beyond them is more likely a bad fit.
_PLAUSIBLE = {
    "annulus_area": (220, 900),
    "sinus_diameter": (21, 55),
    "stj_diameter": (18, 50),
    "stj_height": (13, 36),
    "coronary_height_left": (4, 30),
    "coronary_height_right": (5, 32),
    "root_angle": (15, 85),
}


class Tavi(Quantifier):
    """Sizes the annulus, sinuses and sinotubular junction, with coronary heights and the root's angle."""

    kinds = ("surface",)

    refuse_below_hu: float = Field(110.0, description="Blood darker than this has no contrast.")
    review_below_hu: float = Field(170.0, description="Blood darker than this has weak contrast.")
    review_above_mm: float = Field(1.0, gt=0, description="The thickest slices that need no review.")
    review_below_confidence: float = Field(0.8, ge=0, le=1, description="The detector's least mean confidence.")

    def quantify(self, model: Model, context: Context) -> Findings:
        if "root" not in model.structures or not {*HINGES, *COMMISSURES, *JUNCTION} <= set(model.landmarks):
            raise InputError("The tavi quantifier needs the aortic root's template, with its landmarks.")
        _require_in_view(context.image.sample([model.landmarks[name] for name in (*HINGES, *JUNCTION)]))
        sections = RootSections.of(model)
        lumen = self._lumen_hu(sections, context.image)
        measurements = sections.measurements()

        if context.image.coarsest_mm > self.review_above_mm + 1e-3:
            context.flag(
                f"The slices are {context.image.coarsest_mm:.3g} mm thick; "
                f"sizing needs {self.review_above_mm:g} mm or less."
            )
        if lumen < self.review_below_hu:
            context.flag(f"The contrast is weak: blood in the root measures {lumen:.0f} HU.")
        self._judge_fit(model, context)
        for side in CORONARIES:
            if f"ostium_{side}" in context.targets and not _ostium_is_clear(side, context):
                reason = f"The {side} coronary ostium is not clearly seen; its landmark is only the likeliest place."
                measurements[f"coronary_height_{side}"] = Measurement(None, "mm", reason)
                context.flag(reason)
        for name, (low, high) in _PLAUSIBLE.items():
            one = measurements[name]
            if one.value is not None and not low <= one.value <= high:
                context.flag(f"{name} is outside the usual {low} to {high} {one.unit}. Check the contours.")
        return Findings(measurements, figures=root_figures(sections, lumen))

    def _judge_fit(self, model: Model, context: Context) -> None:
        if "root" not in context.evidence:
            context.flag("No boundary detector ran on the root, so these are the sizes of the placed template.")
            return
        if (confidence := context.evidence["root"].confidence.mean()) < self.review_below_confidence:
            context.flag(f"The wall is hard to see (confidence {confidence:.2f}). Check the contours.")
        if not context.targets.keys() & set(HINGES):
            context.flag("No detector located the hinges, so the annular plane is the template's. Check the plane.")
            return
        for name in HINGES:
            target = context.targets.get(name)
            if not target or target.confidence < _SURE or math.dist(target.position, model.landmarks[name]) > _HINGE_MM:
                context.flag(f"{name} is doubtful. Check the annular plane.")
        if any(name not in context.targets or context.targets[name].confidence < _LIKELY for name in JUNCTION):
            context.flag("The sinotubular junction is indistinct, so its height and diameter are doubtful.")

    def _lumen_hu(self, sections: RootSections, image: Image) -> float:
        """Raises unless the root is wholly in view and filled with contrast."""
        rings = [
            image.sample(contour.in_space(contour.centroid + reach * (contour.points - contour.centroid)))
            for contour in (sections.annulus, sections.sinus, sections.junction)
            for reach in (1.0, 0.5)
        ]
        edges, inside = np.concatenate(rings[::2]), np.concatenate(rings[1::2])
        _require_in_view(edges)
        lumen = float(np.median(inside))
        if lumen < self.refuse_below_hu:
            raise AnatomyError(
                f"The scan has no arterial contrast: blood in the aortic root measures {lumen:.0f} HU, "
                f"and at least {self.refuse_below_hu:g} HU is needed."
            )
        return lumen


def _require_in_view(values: np.ndarray) -> None:
    if np.isnan(values).any() or (values < _PADDING_HU).mean() > 0.02:
        raise AnatomyError("The aortic root is not wholly in view, from the annulus to the sinotubular junction.")


def _ostium_is_clear(side: str, context: Context) -> bool:
    centre, edge = context.targets[f"ostium_{side}"], context.targets.get(lower_edge(side))
    return edge is not None and centre.confidence >= _SURE and math.dist(centre.position, edge.position) < _OSTIUM_MM
