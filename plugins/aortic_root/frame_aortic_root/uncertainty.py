"""95 % intervals: each measurement's error on phantoms, scaled by how hard this scan was."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from frame import Context, Measurement, Weights
from frame_aortic_root.anatomy import HINGES, JUNCTION

NAME = "tavi_uncertainty"


def difficulty(context: Context) -> np.ndarray:
    """Logarithms of the slices' thickness, and of the doubt of the wall, the cusps, the hinges and the junction."""
    sure = [context.evidence[name].confidence.mean() for name in ("root", "cusps")]
    for names in (HINGES, JUNCTION):
        sure.append(np.mean([context.targets[name].confidence if name in context.targets else 0 for name in names]))
    return np.log([context.image.coarsest_mm, *(1.02 - np.array(sure))])


@dataclass(frozen=True)
class Calibration:
    """Half an interval is exp(`slopes` . difficulty + offset). It holds for the `cnn` weights with this `digest`."""

    digest: str
    slopes: np.ndarray
    offsets: dict[str, float]

    @classmethod
    def fit(cls, digest: str, difficulties: np.ndarray, errors: Mapping[str, np.ndarray]) -> Self:
        """`errors` has NaN where a phantom gave no value. All measurements share the slopes, which steadies them."""
        sizes = np.abs(np.column_stack(list(errors.values())))
        typical = np.log(np.nanmean(sizes / np.nanmean(sizes, axis=0), axis=1))
        slopes = np.linalg.lstsq(difficulties - difficulties.mean(axis=0), typical - typical.mean())[0]
        offsets = np.log(np.nanquantile(sizes / np.exp(difficulties @ slopes)[:, None], 0.95, axis=0, method="higher"))
        return cls(digest, slopes, dict(zip(errors, offsets.tolist(), strict=True)))

    def save(self, weights: Weights) -> None:
        weights.save(NAME, {"slopes": self.slopes}, {"digest": self.digest, "offsets": self.offsets})

    @staticmethod
    def of_run(context: Context) -> "Calibration | None":
        """None unless the network that was calibrated found this root, in a scan."""
        if context.segmentation is not None or not context.weights.find(NAME):
            return None
        if not (context.targets.keys() & set(HINGES) and {"root", "cusps"} <= context.evidence.keys()):
            return None
        calibration = context.weights.load(NAME, _unpack)
        return calibration if calibration.digest == context.weights.digests.get("cnn") else None

    def applied(self, measurements: Mapping[str, Measurement], context: Context) -> dict[str, Measurement]:
        level = float(self.slopes @ difficulty(context))
        return {
            name: replace(one, uncertainty=float(np.exp(level + self.offsets[name])))
            if name in self.offsets and one.value is not None
            else one
            for name, one in measurements.items()
        }


def _unpack(arrays: Mapping[str, np.ndarray], settings: dict[str, Any]) -> Calibration:
    return Calibration(settings["digest"], arrays["slopes"], settings["offsets"])
