"""The aortic root that the coronary arteries leave, as the aortic root plugin finds it."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import frame
from frame import Context, Findings, Measurement, Model, Quantifier
from frame.geometry import unit

OSTIA = ("ostium_left", "ostium_right")


@dataclass(frozen=True, eq=False)
class Root:
    """`model` has the surface `root` and the valve's landmarks. `confidence` says how sure each ostium is."""

    model: Model
    confidence: dict[str, float]

    @property
    def ostia(self) -> dict[str, np.ndarray]:
        return {name: self.model.landmarks[name] for name in OSTIA}

    @property
    def annulus_centre(self) -> np.ndarray:
        return self._middle("hinge_")

    @property
    def axis(self) -> np.ndarray:
        """From the ventricle towards the aorta."""
        return unit(self._middle("commissure_") - self.annulus_centre)

    def _middle(self, prefix: str) -> np.ndarray:
        return np.mean([at for name, at in self.model.landmarks.items() if name.startswith(prefix)], axis=0)


def find_root(context: Context) -> Root:
    """Found once a run. Raises `AnatomyError` if the scan is no CT or shows no root; contrast is not judged."""

    def find() -> Root:
        result = frame.run(_pipeline(), context.image, device=context.device)
        for reason in result.flags:
            context.flag(reason)
        return Root(result.model, {name: result.measurements[name].value or 0.0 for name in OSTIA})

    return context.cached("aortic root", find)


def warm_up_root() -> None:
    """Import what the root's networks need; for a component's `warm_up`."""
    for component in _pipeline().components():
        component.warm_up(_pipeline().weights())


class _OstiumConfidence(Quantifier):
    def quantify(self, model: Model, context: Context) -> Findings:
        seen = {name: context.targets[name].confidence if name in context.targets else 0.0 for name in OSTIA}
        return Findings({name: Measurement(confidence, "") for name, confidence in seen.items()})


@cache
def _pipeline() -> frame.Pipeline:
    """The pose search and the first phase: the later ones refine the root for sizing."""
    pipeline = frame.Pipeline.load("aortic_nn")
    return replace(pipeline, phases=pipeline.phases[:1], quantifiers=(_OstiumConfidence(),))
