"""Calibrating the measurements' intervals, on phantoms that the networks never saw."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

import frame
from frame import Context, Findings, Model, Quantifier, Weights
from frame_aortic_root.phantom.chest import chest_phantom
from frame_aortic_root.training.synthetic import CLOSE_MM, FIRST_SEED
from frame_aortic_root.uncertainty import Calibration, difficulty

PHANTOMS = 160
# Calcium's error grows with its amount, and the aorta's figures with how much of it is in view.
_CALIBRATED = ("annulus", "lvot", "sinus", "stj", "cusp", "coronary", "root", "carm")


class _Difficulty(Quantifier):
    def quantify(self, model: Model, context: Context) -> Findings:
        return Findings(tables={"difficulty": [{"terms": difficulty(context)}]})


def calibrate(folder: Path) -> None:
    """For the weights in `folder`, to which it saves."""
    shipped = frame.Pipeline.load("aortic_nn")
    pipeline = replace(shipped, quantifiers=(*shipped.quantifiers, _Difficulty()))
    errors, difficulties, digest = defaultdict(list), [], ""
    with frame.bar("calibration", PHANTOMS) as report:
        for number in range(PHANTOMS):
            report(number, "")
            phantom = chest_phantom(6 * FIRST_SEED + number, size_mm=[CLOSE_MM] * 3)
            try:
                result = frame.run(pipeline, phantom.image, model=folder)
            except frame.AnatomyError:
                continue
            digest = result.provenance["weights"]["cnn"]
            difficulties.append(result.tables["difficulty"][0]["terms"])
            for name, true in phantom.measurements.items():
                if name.startswith(_CALIBRATED):
                    errors[name].append(error_of(result.measurements[name].value, true.value))
    columns = {name: np.array(column) for name, column in errors.items()}
    Calibration.fit(digest, np.array(difficulties), columns).save(Weights([folder]))


def error_of(found: float | None, true: float | None) -> float:
    """NaN where either has no value."""
    return np.nan if found is None or true is None else found - true
