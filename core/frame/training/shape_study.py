"""`frame shape-model`: corresponding meshes and their statistical model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from frame.correspondence.deformation import correspond
from frame.correspondence.reference import reference_of
from frame.errors import InputError
from frame.evaluation import surface_errors
from frame.files.atomic import check_output_folder, output_folder
from frame.files.meshes import write_mesh
from frame.files.segmentations import Segmentation, read_segmentation, stem, structure_name
from frame.files.tables import write_table
from frame.geometry import shape_statistics, transform
from frame.progress import bar, silent
from frame.result import FORMAT, write_index
from frame.template import Template
from frame.weights import Weights

_MODES_WRITTEN = 20


def shape_model(
    shapes: Sequence[str | Path], output: str | Path, *, overwrite: bool = False, progress: bool = False
) -> dict[str, Any]:
    """Bring meshes, masks or result folders into correspondence, and write them with their shape model.

    Returns the content of shape_model.json.
    """
    if len(shapes) < 3:
        raise InputError("A shape model needs at least three shapes.")
    check_output_folder(Path(output), overwrite)
    paths = [Path(shape) for shape in shapes]
    given = _read_all(paths)
    reference, fitted, fits = reference_of(given), [], []
    with (bar if progress else silent)("correspondence", len(given)) as report:
        for name, shape in zip(_distinct_names(paths), given, strict=True):
            fitted.append((name, fit := correspond(reference, shape.model)))
            for structure in fit.structures:
                errors = surface_errors(fit.surface(structure), shape.model.surface(structure))
                fits.append({"shape": name, "structure": structure, **errors})
            report(len(fitted), "")

    models = [fit for _, fit in fitted]
    template = Template.build(models)
    aligned = np.array(
        [transform(np.linalg.inv(template.pose_of(m.landmarks)), template.assembly.gather(m)) for m in models]
    )
    count = min(_MODES_WRITTEN, len(template.modes))
    curves = {
        "compactness": shape_statistics.compactness(aligned)[:count].tolist(),
        "generalisation_mm": shape_statistics.generalisation(aligned, count).tolist(),
        "specificity_mm": shape_statistics.specificity(aligned, count).tolist(),
    }
    guides = [name for name in reference.anchors if not name.startswith("_")]
    summary = {"format": FORMAT, "shapes": len(models), "vertices": aligned.shape[1], "landmarks": guides, **curves}

    from frame.report.studies import shape_model_page

    with output_folder(Path(output), "shape_model.json", overwrite) as draft:
        template.save(Weights([draft]))
        for structure, index in template.assembly.members.items():
            modes = {f"mode_{number + 1}": mode[index] for number, mode in enumerate(template.modes[:count])}
            write_mesh(
                draft / f"mean.{structure}.vtp", replace(template.mean.surface(structure).mesh(), point_data=modes)
            )
            for name, fit in fitted:
                write_mesh(draft / f"shape.{name}.{structure}.vtp", fit.surface(structure))
        write_table(draft / "fits.csv", fits)
        (draft / "shape_model.html").write_text(shape_model_page(template, curves, fits), "utf-8")
        write_index(draft, "shape_model.json", summary)
    return summary


def _read_all(paths: Sequence[Path]) -> list[Segmentation]:
    shapes, faults = [], []
    for path in paths:
        try:
            shapes.append(read_segmentation(path))
            names = set(shapes[-1].model.structures)
            if not names or names != set(shapes[0].model.structures):
                faults.append(
                    f"{path}: It holds {', '.join(sorted(names)) or 'nothing'}; all must hold the same structures."
                )
        except InputError as error:
            faults.append(f"{path}: {error}")
    if faults:
        raise InputError("\n  ".join([f"The shapes have {len(faults)} fault(s):", *faults]))
    return shapes


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """Inputs of one name are told apart by their place in the call."""
    names = [structure_name(stem(path)) for path in paths]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name}-{place}" for place, name in enumerate(names, start=1)]
