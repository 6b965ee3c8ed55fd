"""What each network of aortic_nn is trained on, and for how long."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

import frame
from frame import Case, Lesson, Template, Weights
from frame_aortic_root.phantom.chest import empty_scene, placed
from frame_aortic_root.phantom.root_shape import RootShape
from frame_aortic_root.training.blends import blend
from frame_aortic_root.training.elsewhere import rootless
from frame_aortic_root.training.real import NO_CONTRAST, labelled_points, real_case
from frame_aortic_root.training.store import stored_cases
from frame_aortic_root.training.synthetic import FIRST_SEED, close_phantom, wide_phantom

STEPS = {"cnn_msl": 3000, "cnn": 4500}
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

    def train(self, output: Path, *, effort: float = 1.0, only: str | None = None, device: str = "cpu") -> None:
        """`effort` scales the number of steps."""
        weights, pipeline = Weights([output]), frame.Pipeline.load("aortic_nn")
        template().save(weights)
        learners = {
            "cnn_msl": (pipeline.initialiser, self._search_cases),
            "cnn": (pipeline.phases[0].iterations[0].detector, self._boundary_cases),
        }
        for name, (component, cases) in learners.items():
            if component is not None and only in (None, name):
                steps = round(effort * STEPS[name])
                component.fit(Lesson(cases(), template(), weights, steps, True, device=device, progress=frame.bar))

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
