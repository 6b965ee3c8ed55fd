"""Moving a level set by a detector's offsets and by its own curvature (Osher and Sethian 1988)."""

import numpy as np
from pydantic import Field

from frame.errors import AnatomyError
from frame.level_set import LevelSet
from frame.model import Model
from frame.stages import Context, Evidence, Regulariser

# The largest stable step of explicit diffusion in three dimensions, in voxels squared.
_STABLE = 1 / 6
_MOST_STEPS = 200


class CurvatureFlow(Regulariser):
    """Moves each boundary point by its offset times its confidence, and inwards where the boundary is convex."""

    kinds = ("level_set",)

    smoothing_mm: float = Field(
        0.15, ge=0, le=10, description="A point moves inwards by the square of this, times the curvature."
    )

    def regularise(self, model: Model, evidence: Evidence, context: Context) -> Model:
        moved = {}
        for name, seen in evidence.offsets.items():
            structure = model.structures[name]
            assert isinstance(structure, LevelSet)
            offsets, limit = seen.distances * seen.confidence, _STABLE * structure.voxel_mm**2
            steps = int(np.clip(np.ceil(self.smoothing_mm**2 / limit), 1, _MOST_STEPS))
            weight = min(self.smoothing_mm**2 / steps, limit)
            structure = structure.moved(offsets - weight * structure.curvature() if weight else offsets)
            for _ in range(steps - 1):
                structure = structure.moved(-weight * structure.curvature())
            if not len(structure.keys):
                raise AnatomyError(f"The structure '{name}' shrank to nothing.")
            moved[name] = structure
        return model.with_structures(moved)
