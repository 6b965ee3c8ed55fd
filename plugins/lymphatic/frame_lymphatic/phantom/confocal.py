"""The phantom `confocal`: a scene's stack with its truth."""

from dataclasses import replace
from typing import Any

import numpy as np

from frame import Measurement, Phantom
from frame_lymphatic.measuring.sections import Sections
from frame_lymphatic.measuring.valves import CORE
from frame_lymphatic.phantom.scene import Scene, draw_scene
from frame_lymphatic.rings import UM, interpolated, vessel_model
from frame_lymphatic.walls import cut_to_stack


def confocal_phantom(
    seed: int, *, empty: bool = False, frames: int = 1, ejection_fraction: float = 50, period: int = 6, **options: Any
) -> Phantom:
    """`options` are those of `draw_scene`. An `empty` stack holds only debris.

    With several `frames`, half a second apart, the vessel contracts once in each `period` of them.
    """
    scene = draw_scene(seed, **options)
    image = scene.image(empty=empty)
    if empty:
        return Phantom(image, None, length_unit="um")
    walls = scene.walls(fineness=2)
    seen = np.flatnonzero(image.contains(walls["outer"]).any(axis=1))
    walls = {name: rings[max(seen[0] - 4, 0) : seen[-1] + 5] for name, rings in walls.items()}
    sections = Sections.of(walls, image)
    measurements, landmarks = sections.measurements(), _valve(scene, sections)
    measurements["valve_count"] = Measurement(len(landmarks), "1")
    if landmarks:
        row = np.linalg.norm(sections.axis.centres - landmarks["valve"], axis=1).argmin()
        measurements["valve_position"] = Measurement(float(sections.distances[row] / UM), "um")
    if frames > 1:
        areas = 1 - ejection_fraction / 100 * np.sin(np.pi * np.arange(frames) / period) ** 2
        later = [
            replace(scene, vessel=scene.vessel.contracted(area**0.5)).image(n) for n, area in enumerate(areas) if n
        ]
        image = replace(image, frames=[image, *later], frame_seconds=0.5)
        measurements["ejection_fraction"] = Measurement(float(100 * (1 - areas.min())), "%")
    truth = cut_to_stack(replace(vessel_model(walls), landmarks=landmarks), image)
    return Phantom(image, truth, measurements=measurements, length_unit="um", tables={"profile": sections.table()})


def _valve(scene: Scene, sections: Sections) -> dict[str, np.ndarray]:
    valve, axis = scene.vessel.valve, scene.vessel.axis
    if valve is None:
        return {}
    place = scene.voxel * interpolated(np.array([valve.free_middle(CORE)]), axis.distances, axis.centres)[0]
    return {"valve": place} if sections.image.contains(place) else {}
