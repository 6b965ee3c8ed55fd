"""The planes on which a reader checks a root."""

import numpy as np

from frame import PlaneFigure
from frame.geometry import Contour, affine, basis, unit
from frame_aortic_root.anatomy import CUSPS
from frame_aortic_root.sizing import RootSections


def root_figures(sections: RootSections, lumen_hu: float) -> list[PlaneFigure]:
    landmarks, annulus = sections.model.landmarks, sections.annulus
    width, window = 2.1 * sections.sinus.diameters()[1], (-150.0, 1.5 * lumen_hu + 50)

    def from_below(contour: Contour) -> np.ndarray:
        """Seen from the ventricle, with the right cusp at the top, as axial slices show it."""
        return affine(contour.plane[:3, :3] * [1, -1, -1], contour.centre)

    hinges = {cusp: landmarks[f"hinge_{cusp}"] for cusp in CUSPS}
    figures = [
        PlaneFigure(
            "Annular plane", from_below(annulus), width, window, hinges, structures=("root",),
            caption="through the three hinges",
        ),
        PlaneFigure(
            "Sinus plane", from_below(sections.sinus), width, window, lines=sections.sinus_chords(),
            caption="at the widest level, with the three diameters",
        ),
        PlaneFigure("Sinotubular junction", from_below(sections.junction), width, window, structures=("root",)),
    ]  # fmt: skip
    up, middle = (
        annulus.plane[:3, 2],
        annulus.centre + 0.25 * sections.sinus.diameters()[1] * annulus.plane[:3, 2],
    )
    for cusp, hinge in hinges.items():
        outward = unit(hinge - annulus.centre)
        plane = affine(basis(np.cross(outward, up), towards=outward), middle)
        ends = (annulus.centre - 0.3 * width * outward, annulus.centre + 0.3 * width * outward)
        figures.append(
            PlaneFigure(
                f"Long axis, {cusp}{'-' if cusp == 'non' else ' '}coronary cusp", plane, width, window,
                {"hinge": hinge}, [ends], caption="with the annular plane",
            )
        )  # fmt: skip
    return figures
