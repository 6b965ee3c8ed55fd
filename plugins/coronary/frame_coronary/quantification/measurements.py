"""The figures of result.json, each with its reason where there is none."""

from collections.abc import Sequence

import numpy as np

from frame import Measurement
from frame_coronary.quantification.flow import Flow
from frame_coronary.quantification.grading import cad_rads, missing_arteries
from frame_coronary.quantification.lesions import Disease
from frame_coronary.quantification.plaque import Plaque

_ARTERIES = ("LM", "LAD", "LCx", "RCA")
_PAST_GAP = "The lumen has a gap, so the flow beyond it is unknown."


def shape_measurements(disease: Disease) -> dict[str, Measurement]:
    tree, missing = disease.tree, missing_arteries(disease.tree)
    found = {
        "total_length": Measurement(sum(branch.length for branch in tree.branches), "mm"),
        "bifurcation_count": Measurement(len(tree.tips) - len(tree.roots), ""),
        "tree_count": Measurement(len(tree.roots), ""),
    }
    for name in _ARTERIES:
        length = None if name in missing else tree.length(tree.arteries[name])
        found[f"length_{name.lower()}"] = Measurement(length, "mm", missing.get(name))
    return found


def stenosis_measurements(disease: Disease, ungraded: str | None, doubtful: bool) -> dict[str, Measurement]:
    tree, missing = disease.tree, missing_arteries(disease.tree)
    found = {
        "max_diameter_stenosis": _unless(ungraded, 100 * disease.worst(disease.diseased), "%"),
        "lesion_count": _unless(ungraded, len(disease.lesions), ""),
    }
    for name in _ARTERIES:
        worst = 0.0 if name in missing else 100 * disease.worst(tree.along(tree.arteries[name]))
        found[f"diameter_stenosis_{name.lower()}"] = _unless(ungraded or missing.get(name), worst, "%")
    grade = cad_rads(disease)
    withheld = ungraded or ("The tree may be occluded or cut short: see the flags." if doubtful else None)
    found["cad_rads"] = _unless(withheld, int(grade[0]), "")
    found["cad_rads_4b"] = _unless(withheld, int(grade == "4B"), "")
    return found


def flow_measurements(
    disease: Disease, flow: Flow | None, no_flow: str | None, least_mm: float
) -> dict[str, Measurement]:
    """FFR is read as far down as the reference is `least_mm` wide."""
    tree, missing = disease.tree, missing_arteries(disease.tree)
    wide = 2 * disease.reference >= least_mm

    def lowest(points: np.ndarray, reason: str | None) -> Measurement:
        if reason or flow is None:
            return Measurement(None, "", reason)
        if not len(values := flow.ffr[points[wide[points]]]):
            return Measurement(None, "", f"The lumen is under {least_mm:g} mm wide.")
        return _unless(_PAST_GAP if np.isnan(values).any() else None, float(values.min()), "")

    found = {"ffr_min": lowest(np.arange(len(wide)), no_flow)}
    for name in _ARTERIES[1:]:
        found[f"ffr_{name.lower()}"] = lowest(tree.along(tree.arteries.get(name, [0])), no_flow or missing.get(name))
    return found


def plaque_measurements(plaques: Sequence[Plaque | None], reason: str | None) -> dict[str, Measurement]:
    seen = [one for one in plaques if one]
    reason = reason or ("The scan shows no contrast at a lesion." if len(seen) < len(plaques) else None)
    return {
        "calcified_plaque_volume": _unless(reason, float(sum(one.calcified for one in seen)), "mm3"),
        "non_calcified_plaque_volume": _unless(reason, float(sum(one.non_calcified for one in seen)), "mm3"),
    }


def _unless(reason: str | None, value: float, unit: str) -> Measurement:
    return Measurement(None, unit, reason) if reason else Measurement(value, unit)
