"""Regularisation by Taubin's low-pass filter."""

import numpy as np
from pydantic import Field

from frame.geometry import border_edges, taubin_smooth
from frame.model import Model
from frame.stages import Context, Evidence, Regulariser
from frame.surface import Assembly


class Taubin(Regulariser):
    """Applies the offsets, then smooths without shrinking. Open borders and anchors are not smoothed."""

    kinds = ("surface",)

    passes: int = Field(5, ge=1, le=1000, description="More passes remove broader ripples.")

    def regularise(self, model: Model, evidence: Evidence, context: Context) -> Model:
        groups = [Assembly.of(model, group) for group in model.groups(evidence.offsets)]
        model = model.moved({name: seen.distances * seen.confidence for name, seen in evidence.offsets.items()})
        for assembly in groups:
            fixed = [np.fromiter(assembly.anchors(model).values(), int)]
            for name, index in assembly.members.items():
                fixed.append(
                    index[border_edges(model.surface(name).faces).ravel()] if name in evidence.offsets else index
                )
            smooth = taubin_smooth(assembly.gather(model), assembly.faces, self.passes, np.concatenate(fixed))
            model = assembly.scatter(model, smooth)
        return model
