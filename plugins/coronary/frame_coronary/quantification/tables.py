"""The tables and the centreline mesh that a run writes. Lengths are in mm, stenoses in per cent, flows in ml/min."""

from collections.abc import Sequence

import numpy as np

from frame import Mesh
from frame_coronary.quantification.flow import Flow
from frame_coronary.quantification.flow_surface import Opening
from frame_coronary.quantification.lesions import Disease, Lesion
from frame_coronary.quantification.plaque import Plaque

Row = dict[str, object]
COLUMNS = {
    "lesions": (
        *("lesion", "artery", "x", "y", "z", "distance_from_ostium", "length", "diameter_stenosis", "area_stenosis"),
        *("minimum_diameter", "minimum_width", "minimum_area", "reference_diameter", "reference_area"),
        *("at_bifurcation", "medina", "ffr", "calcified_volume", "non_calcified_volume", "calcium_threshold"),
    ),
    "bifurcations": (
        *("junction", "artery", "side_branch", "x", "y", "z", "angle", "angle_proximal_side", "angle_proximal_distal"),
        *(f"{limb}_{size}" for size in ("diameter", "reference") for limb in ("proximal", "distal", "side")),
        "medina",
    ),
}
# A pressure wire is read about this far past a lesion.
_DISTAL_MM = 15.0


def rounded(rows: Sequence[Row]) -> list[Row]:
    return [{key: round(float(one), 4) if isinstance(one, float) else one for key, one in row.items()} for row in rows]


def lesion_row(number: int, lesion: Lesion, disease: Disease, flow: Flow | None, plaque: Plaque | None) -> Row:
    tree, at = disease.tree, lesion.throat
    radius, reference = disease.radii[at], disease.reference[at]
    onward = tree.through(tree.branch_of[at])
    distal = onward[tree.from_root[onward] <= tree.from_root[lesion.extent[-1]] + _DISTAL_MM][-1]
    values = (
        *(number, tree.artery_at(at), *tree.points[at], tree.from_root[at], np.ptp(tree.from_root[lesion.extent])),
        *(100 * disease.stenosis[at], 100 * (1 - (radius / reference) ** 2)),
        *(2 * radius, tree.calibre.widths[at] * radius / tree.calibre.radii[at], np.pi * radius**2),
        *(2 * reference, np.pi * reference**2),
        *(lesion.junction is not None, None if lesion.junction is None else disease.medina(lesion.junction)),
        known(flow.ffr[distal]) if flow else None,
        *((plaque.calcified, plaque.non_calcified, plaque.threshold) if plaque else (None,) * 3),
    )
    return dict(zip(COLUMNS["lesions"], values, strict=True))


def branch_rows(disease: Disease, flow: Flow | None, graded: bool) -> list[Row]:
    tree, rows = disease.tree, []
    for number, (branch, own) in enumerate(zip(tree.branches, tree.numbers, strict=True)):
        row: Row = {"branch": number, "parent": branch.parent, "artery": tree.names.arteries[number]}
        row |= {"length": branch.length}
        row |= {
            name: float(value) if graded else None
            for name, value in (
                ("mean_diameter", 2 * disease.radii[own].mean()),
                ("minimum_diameter", 2 * disease.radii[own].min()),
                ("max_diameter_stenosis", 100 * disease.worst(own)),
            )
        }
        flows = (flow.flow[own[0]], flow.flow[own[-1]], flow.drains[own[:-1]].sum(), flow.ffr[own[-1]]) if flow else ()
        values = [known(value) for value in flows] or [None] * 4
        rows.append(row | dict(zip(("inflow", "outflow", "side_flow", "ffr"), values, strict=True)))
    return rows


def boundary_rows(openings: Sequence[Opening], disease: Disease, flow: Flow | None) -> list[Row]:
    return [
        {"boundary": number, "kind": one.kind, "artery": disease.tree.artery_at(one.point), "area": one.area}
        | dict(zip(("x", "y", "z", "normal_x", "normal_y", "normal_z"), [*one.centre, *one.normal], strict=True))
        | {"flow": known(flow.flow[one.point]) if flow else None}
        for number, one in enumerate(openings, 1)
    ]


def centreline_mesh(disease: Disease, flow: Flow | None, graded: bool) -> Mesh:
    """A polyline for each branch, running downstream."""
    tree = disease.tree
    arrays = {"radius": disease.radii, "area": np.pi * disease.radii**2, "distance": tree.from_root}
    arrays["measured"] = tree.calibre.seen.astype(np.uint8)
    if graded:
        stenosis = np.zeros(len(tree.points))
        stenosis[disease.diseased] = 100 * np.maximum(disease.stenosis[disease.diseased], 0)
        arrays |= {"reference_radius": disease.reference, "diameter_stenosis": stenosis}
    if flow:
        arrays |= {"flow": flow.flow, "ffr": flow.ffr}
    cells = {
        "branch": np.arange(len(tree.branches)),
        "parent": np.array([-1 if branch.parent is None else branch.parent for branch in tree.branches]),
        "name": np.array(tree.names.arteries),
    }
    return Mesh(tree.points, lines=tree.numbers, point_data=arrays, cell_data=cells)


def known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
