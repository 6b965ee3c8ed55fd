"""The 3D view: its data for plotly.js, and a still for paper and for browsers without WebGL."""

from base64 import b64encode
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from isal import igzip
from PIL import ImageColor, ImageDraw

from frame.figures import SceneFigure
from frame.geometry import area, face_normals, unit
from frame.mesh import Mesh
from frame.report.page import COLOURS, photograph
from frame.result import Result
from frame.units import MM_IN

_MOST_FACES = 30_000
_PIXELS = 1000
# From the front and a little above: the picture's right, its up, and towards the viewer.
_VIEW = np.array([[1, 0, 0], [0, 0.259, 0.966], [0, -0.966, 0.259]])


def draw_scene(scene: SceneFigure, result: Result) -> dict[str, Any]:
    shown = [name for name in result.model.structures if scene.structures is None or name in scene.structures]
    colours = {name: COLOURS[n % len(COLOURS)] for n, name in enumerate([*result.model.structures, *scene.meshes])}
    meshes = _coarsened({**{name: result.model.surface(name).mesh() for name in shown}, **scene.meshes})
    per_mm = 1 / MM_IN[result.length_unit]
    traces = [
        _trace(name, mesh.scaled(per_mm), colours[name], name in scene.see_through) for name, mesh in meshes.items()
    ]
    if scene.points:
        traces.append(
            {"type": "scatter3d", "mode": "markers", "name": "points", "text": list(map(_literal, scene.points))}
            | {"hoverinfo": "text", "marker": {"size": 4, "color": "#ffe14d"}}
            | _columns("xyz", per_mm * np.array(list(scene.points.values())))
        )
    return {"traces": traces, "still": photograph(still(meshes, colours, scene.see_through, _VIEW))}


def viewer() -> str:
    """plotly.js as the plotly package ships it, gzipped and in base 64. Importing the package would take longer."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return b64encode(igzip.compress((Path(spec.origin).parent / "package_data/plotly.min.js").read_bytes())).decode()


def still(
    meshes: Mapping[str, Mesh], colours: Mapping[str, str], see_through: tuple[str, ...], view: np.ndarray
) -> PIL.Image.Image:
    """Triangles painted from back to front, then the lines."""
    canvas = PIL.Image.new("RGB", (_PIXELS, _PIXELS), "#14171c")
    pen, turned = ImageDraw.Draw(canvas, "RGBA"), {name: mesh.points @ view.T for name, mesh in meshes.items()}
    everything = np.vstack([*turned.values()] or [np.eye(3)])
    middle, size = (everything.min(axis=0) + everything.max(axis=0)) / 2, np.ptp(everything[:, :2], axis=0).max()
    triangles: list[tuple[float, list[float], list[int]]] = []
    lines = []
    for name, mesh in meshes.items():
        flat = _PIXELS * (0.5 + 0.9 * (turned[name] - middle)[:, :2] * [1, -1] / size)
        lines += [(flat[line].ravel().tolist(), colours[name]) for line in mesh.lines]
        if mesh.faces is not None:
            light = 0.25 + 0.75 * np.abs(unit(face_normals(turned[name], mesh.faces))[:, 2:])
            alpha = np.full_like(light, 110 if name in see_through else 255)
            inks = np.hstack([light * ImageColor.getrgb(colours[name]), alpha]).astype(int).tolist()
            depths = turned[name][mesh.faces, 2].mean(axis=1).tolist()
            triangles += zip(depths, flat[mesh.faces].reshape(-1, 6).tolist(), inks, strict=True)
    for _, corners, ink in sorted(triangles):
        pen.polygon(corners, tuple(ink))
    for points, colour in lines:
        pen.line(points, colour, 3)
    return canvas.reduce(2)


def _coarsened(meshes: dict[str, Mesh]) -> dict[str, Mesh]:
    """Where there are too many triangles for a page, the vertices in each cell of a grid become one."""
    solids = {name: (mesh.points, mesh.faces) for name, mesh in meshes.items() if mesh.faces is not None}
    if sum(len(faces) for _, faces in solids.values()) <= _MOST_FACES:
        return meshes
    cell = np.sqrt(3 * sum(area(*solid) for solid in solids.values()) / _MOST_FACES)
    for name, (points, faces) in solids.items():
        cells = ((points - points.min(axis=0)) / cell).astype(np.int64)
        _, merged, counts = np.unique(cells @ [1 << 40, 1 << 20, 1], return_inverse=True, return_counts=True)
        centres = np.column_stack([np.bincount(merged, axis) for axis in points.T]) / counts[:, None]
        faces = merged[faces]
        meshes = meshes | {name: Mesh(centres, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)])}
    return meshes


def _trace(name: str, mesh: Mesh, colour: str, see_through: bool) -> dict[str, Any]:
    common = {"name": _literal(name), "showlegend": True, "hoverinfo": "skip"}
    if mesh.faces is not None:
        look = {"type": "mesh3d", "color": colour, "opacity": 0.4 if see_through else 1}
        return common | look | _columns("xyz", mesh.points) | _columns("ijk", mesh.faces)
    broken = np.vstack([part for line in mesh.lines for part in (mesh.points[line], [[np.nan] * 3])] or [mesh.points])
    return (
        common | {"type": "scatter3d", "mode": "lines", "line": {"color": colour, "width": 4}} | _columns("xyz", broken)
    )


def _columns(names: str, rows: np.ndarray) -> dict[str, dict[str, str]]:
    """As plotly.js's typed arrays."""
    kind = "f4" if rows.dtype.kind == "f" else "u4"
    return {
        name: {"dtype": kind, "bdata": b64encode(column.astype(f"<{kind}").tobytes()).decode()}
        for name, column in zip(names, rows.T, strict=True)
    }


def _literal(text: str) -> str:
    """plotly.js reads some tags in its texts."""
    return text.replace("&", "&amp;").replace("<", "&lt;")
