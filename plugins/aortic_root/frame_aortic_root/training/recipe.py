"""What each shipped component is trained on, and for how long."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

import frame
from frame import Case, Lesson, Template, Weights
from frame_aortic_root.phantom.chest import empty_scene, placed
from frame_aortic_root.phantom.root_shape import RootShape
from frame_aortic_root.training.blends import blend
from frame_aortic_root.training.calibration import calibrate
from frame_aortic_root.training.elsewhere import rootless
from frame_aortic_root.training.real import NO_CONTRAST, labelled_points, real_case
from frame_aortic_root.training.store import stored_cases
from frame_aortic_root.training.synthetic import FIRST_SEED, close_phantom, wide_phantom
from frame_aortic_root.uncertainty import NAME as UNCERTAINTY

COMPONENTS = ("cnn_msl", "cnn", "forest_msl", "forest", "mlp_msl", "mlp", "steerable", UNCERTAINTY)
_NETWORK_STEPS = 4500
CONTRAST_SCANS = tuple(scan for scan in labelled_points() if scan != NO_CONTRAST)


@cache
def template() -> Template:
    rng = np.random.default_rng(5 * FIRST_SEED)
    scenes = [empty_scene(rng) for _ in range(60)]
    return Template.build([placed(scene, RootShape.random(rng).model()) for scene in scenes * 5])


@dataclass
class Recipe:
    """The scan `leave_out`, and all that is made from it, stays out of training."""

    data: Path
    cache: Path
    leave_out: str | None = None

    def train(self, output: Path, components: Iterable[str], effort: float = 1.0, device: str = "cpu") -> None:
        """Train those of `components` that `output` does not hold yet. `effort` scales the networks' steps."""
        weights = Weights([output])
        template().save(weights)
        for name in components:
            if name == UNCERTAINTY:
                calibrate(output)
                continue
            stage = "initialiser" if name.endswith("_msl") else "detector"
            component = frame.component(stage, name)
            if not all(weights.find(needed) for needed in component.needs):
                cases = self._search_cases() if stage == "initialiser" else self._boundary_cases()
                steps = effort * _NETWORK_STEPS
                component.fit(Lesson(cases, template(), weights, True, steps, device=device, progress=frame.bar))

    def _search_cases(self) -> list[Case]:
        wide = stored_cases(self.cache / "wide", wide_phantom, range(240))
        elsewhere = stored_cases(self.cache / "elsewhere", partial(rootless, self.data), range(12))
        no_contrast = real_case(self.data, NO_CONTRAST, template())
        real = [*self._real.values()]
        return wide + 3 * elsewhere + 16 * real + 8 * [no_contrast] + self._close[:50] + self._blends[::4]

    def _boundary_cases(self) -> list[Case]:
        return self._close + self._blends + 10 * [*self._real.values()]

    @cached_property
    def _real(self) -> dict[str, Case]:
        return {scan: real_case(self.data, scan, template()) for scan in CONTRAST_SCANS if scan != self.leave_out}

    @cached_property
    def _close(self) -> list[Case]:
        return stored_cases(self.cache / "close", close_phantom, range(520))

    @cached_property
    def _blends(self) -> list[Case]:
        blends = []
        for scan, case in self._real.items():
            assert case.truth is not None
            first = 1000 * CONTRAST_SCANS.index(scan)
            near = Case(case.image.around(case.truth.pose[:3, 3], 80 / case.image.spacing), case.truth)
            blends += stored_cases(self.cache / "blends", partial(blend, near), range(first, first + 35))
        return blends
