"""The TAVI sizing quantifier: measures the root, and decides how far the figures can be trusted."""

from functools import partial

import numpy as np
from pydantic import Field

from frame import AnatomyError, Context, Findings, InputError, Measurement, Model, Quantifier, given_surface
from frame.geometry import Contour
from frame_aortic_root import review
from frame_aortic_root.anatomy import COMMISSURES, CORONARIES, HINGES, JUNCTION
from frame_aortic_root.calcium import PLACES, Deposits
from frame_aortic_root.carm import s_curve
from frame_aortic_root.figures import RootFigures
from frame_aortic_root.lumen import blood, in_view, require_in_view
from frame_aortic_root.ostia import find_lower_edge
from frame_aortic_root.sizing import RootSections
from frame_aortic_root.uncertainty import Calibration

_HEADLINE = (
    "annulus_area", "annulus_perimeter", "sinus_diameter", "stj_diameter", "coronary_height_left",
    "coronary_height_right", "root_angle", "calcium_volume",
)  # fmt: skip
_CALCIUM = ("calcium_volume", *(f"calcium_volume_{place}" for place in PLACES))
# A contour is the user's if this share of it lies within so many millimetres of their segmentation.
_ON_GIVEN_SHARE, _ON_GIVEN_MM = 0.8, 1.2

Measurements = dict[str, Measurement]


class Tavi(Quantifier):
    """Sizes the annulus, outflow tract, sinuses, junction and cusps, with coronary heights, calcium and C-arm views."""

    kinds = ("surface",)

    refuse_below_hu: float = Field(110.0, description="Blood darker than this has no contrast.")
    review_below_hu: float = Field(170.0, description="Blood darker than this has weak contrast.")
    review_above_mm: float = Field(1.0, gt=0, description="The thickest slices that need no review.")
    review_below_confidence: float = Field(0.8, ge=0, le=1, description="The detector's least mean confidence.")

    def quantify(self, model: Model, context: Context) -> Findings:
        if not ({"root", "cusps"} <= {*model.structures} and {*HINGES, *COMMISSURES, *JUNCTION} <= {*model.landmarks}):
            raise InputError("The tavi quantifier needs the aortic root's template, with its landmarks.")
        if context.has_scan:
            require_in_view(context.image, np.array([model.landmarks[name] for name in (*HINGES, *JUNCTION)]))
        sections = RootSections.of(model)
        edges = {side: find_lower_edge(side, sections, context) for side in CORONARIES}
        found = sections.measurements()
        found |= {f"coronary_height_{side}": sections.coronary_height(side, edge) for side, edge in edges.items()}
        lumen, deposits = self._read_scan(sections, context) if context.has_scan else (None, None)
        if deposits:
            found |= deposits.measurements()
        else:
            found |= {name: Measurement(None, "mm3", "It needs the scan: give --image.") for name in _CALCIUM}
        found |= _unseen(found, sections, context)
        self._judge(found, sections, context)

        phase, notes = context.image.cardiac_phase, []
        found["cardiac_phase"] = Measurement(phase, "%", "The file does not give it." if phase is None else None)
        if phase is None and context.image.gated is not False:
            notes.append("The file does not give the cardiac phase. Sizing is done in systole.")
        if calibration := Calibration.of_run(context):
            found = calibration.applied(found, context)
            notes.append("Each ± is a 95 % interval calibrated on phantoms. On real scans errors may be larger.")
        lao = np.arange(-90.0, 91)
        cranial = s_curve(sections.normal, lao)
        return Findings(
            found,
            {
                "s_curve": [
                    {"lao": a, "cranial": round(b, 2)} for a, b in zip(lao.tolist(), cranial.tolist(), strict=True)
                ]
            },
            partial(RootFigures(sections, found, edges, lumen, deposits).all, lao, cranial),
            _HEADLINE,
            landmarks={f"ostium_{side}": None for side, edge in edges.items() if edge is None},
            notes=notes,
        )

    def _read_scan(self, sections: RootSections, context: Context) -> tuple[float, Deposits]:
        """Raises unless the root is wholly in view and filled with contrast."""
        contours = (sections.annulus, sections.sinus, sections.junction)
        require_in_view(context.image, np.vstack([contour.in_space(contour.points) for contour in contours]))
        lumen, noise = blood(context.image, sections)
        if lumen < self.refuse_below_hu:
            raise AnatomyError(
                f"The scan has no arterial contrast: blood in the aortic root measures {lumen:.0f} HU, "
                f"and at least {self.refuse_below_hu:g} HU is needed."
            )
        if (slices := context.image.coarsest_mm) > self.review_above_mm + 1e-3:
            context.flag(f"The slices are {slices:.3g} mm thick; sizing needs {self.review_above_mm:g} mm or less.")
        if lumen < self.review_below_hu:
            context.flag(f"The contrast is weak: blood in the root measures {lumen:.0f} HU.")
        deposits = Deposits.find(context.image, sections, lumen, noise)
        if deposits.metal:
            context.flag("The valve holds metal, such as a prosthesis. These figures assume a native valve.")
        return lumen, deposits

    def _judge(self, found: Measurements, sections: RootSections, context: Context) -> None:
        for reason in (
            *review.doubts_of_fit(sections, context, self.review_below_confidence),
            *review.doubts_of_timing(context.image),
            *review.doubts_of_size(found),
        ):
            context.flag(reason)
        if not review.looks_tricuspid(sections, context):
            context.flag("The valve does not look tricuspid; it may be bicuspid. These figures assume three cusps.")
        for side in CORONARIES if context.targets else ():
            if found[f"coronary_height_{side}"].value is None:
                context.flag(f"The {side} coronary ostium is not clearly seen. Place it with --landmarks.")


def _unseen(found: Measurements, sections: RootSections, context: Context) -> Measurements:
    """Nulls for what only the template would say."""
    reasons = {}
    if "cusps" not in context.evidence:
        reasons["cusp_length"] = "No detector looked at the cusps."
    outflow = sections.outflow
    if context.has_scan and outflow and not in_view(context.image, outflow.in_space(outflow.points)):
        reasons["lvot"] = "The outflow tract is not wholly in view."
    if context.segmentation is not None:
        contours = {"lvot": outflow, "annulus": sections.annulus, "sinus": sections.sinus, "stj": sections.junction}
        missed = [place for place, contour in contours.items() if contour and not _on_given(contour, context)]
        if "sinus" in missed:
            raise AnatomyError("The segmentation does not follow the aortic root's sinuses. Is --label right?")
        if missed and context.has_scan:
            context.flag(f"The segmentation does not cover these, which come from the scan: {', '.join(missed)}.")
        elif missed:
            context.flag(f"The segmentation does not cover these: {', '.join(missed)}.")
            reasons |= dict.fromkeys(missed, "The segmentation does not reach so far; give --image.")
    return {
        name: Measurement(None, one.unit, reason)
        for prefix, reason in reasons.items()
        for name, one in found.items()
        if name.startswith(prefix)
    }


def _on_given(contour: Contour, context: Context) -> bool:
    gaps = given_surface(context).signed_distance(contour.in_space(contour.points))
    return bool((np.abs(gaps) < _ON_GIVEN_MM).mean() > _ON_GIVEN_SHARE)
