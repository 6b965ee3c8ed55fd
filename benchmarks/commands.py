"""Every command and its Python function on small, usual and ten-times-usual inputs, beside their floors.

python benchmarks/commands.py [SEED]

A floor is a process that only imports the libraries that the command needs, and reads its input with Frame.
`train` and `compare` take the minutes that they are given, and are timed by hippocampus.py.
"""

import json
import shutil
import sys
from dataclasses import replace
from statistics import median
from time import perf_counter, time

from common import BUILD, Scores, process

FOLDER = BUILD / "commands"
# pipeline: the libraries that it cannot do without
PIPELINES = {
    "aortic_nn": "torch, scipy.spatial",
    "coronary": "torch, scipy.spatial, numba",
    "coronary_levelset": "scipy.spatial, numba",
    "lymphatic": "torch, scipy.spatial",
}
# Voxels along x, y and z for each of the phantom's own; and how many cases or shapes.
SIZES = {"small": ((0.5, 0.5, 1), 3), "usual": ((1, 1, 1), 4), "large": ((2, 2, 2.5), 40)}


def make(seed):
    """In a process of its own, so that its memory does not count as the children's."""
    import numpy as np
    import torch

    import frame
    from frame.geometry import affine

    demos = [frame.Pipeline.load(name).config["demo"] for name in PIPELINES]
    FOLDER.mkdir(parents=True)
    (FOLDER / "demos.json").write_text(json.dumps(demos))
    for kind in set(demos):
        phantom = frame.phantom(kind, seed, **({"slice_mm": 0.6} if kind == "chest" else {}))
        for size, (factors, _) in SIZES.items():
            volume = torch.from_numpy(phantom.image.array.astype(np.float32))[None, None]
            array = torch.nn.functional.interpolate(volume, scale_factor=factors[::-1], mode="trilinear")[0, 0]
            step = 1 / np.array(factors)
            image = frame.Image(
                array.numpy().astype(phantom.image.array.dtype), phantom.image.affine @ affine(step, step / 2 - 0.5)
            )
            replace(phantom, image=image).save(FOLDER / kind / size)


def in_python(call):
    """The seconds of a second call, when the imports are done, are left in a file."""
    import frame  # noqa: F401

    for _ in range(2):
        start = perf_counter()
        eval(call)
    (FOLDER / "seconds.json").write_text(json.dumps(perf_counter() - start))


def row(title, command, floor, call=None):
    out = FOLDER / "out"
    shutil.rmtree(out, ignore_errors=True)
    least, (whole, memory) = process("-c", floor)[0], process("-m", "frame", *command)
    warm = ""
    if call:
        process(__file__, "call", call)
        warm = f"{json.loads((FOLDER / 'seconds.json').read_text()):.2f}"
    print(f"| {title} | {least:.2f} | {whole:.2f} | {warm} | {memory:.2f} |", flush=True)


def main(seed):
    scores, out = Scores(), ("-o", FOLDER / "out")
    for command in ("--help", "list"):
        scores.at_most(f"frame {command}", median(process("-m", "frame", command)[0] for _ in range(5)), 0.3, "s")
    shutil.rmtree(FOLDER, ignore_errors=True)
    process(__file__, "make", seed)
    demos = dict(zip(PIPELINES, json.loads((FOLDER / "demos.json").read_text()), strict=True))
    for pipeline, kind in demos.items():  # compiles whatever has not been
        process(
            "-m",
            "frame",
            "run",
            "--pipeline",
            pipeline,
            next((FOLDER / kind / "usual").glob("image.*")),
            *out,
            "--overwrite",
        )
    print(f"Seed {seed}\n| Command | Floor, s | Whole process, s | In Python, s | Peak memory, GB |")
    for size, (_, count) in SIZES.items():
        for pipeline, kind in demos.items():
            scan = str(next((FOLDER / kind / size).glob("image.*")))
            floor = f"import frame, {PIPELINES[pipeline]}; frame.read_image({scan!r})"
            command = ("run", "--pipeline", pipeline, scan, *out, "--no-report")
            row(f"`run` {pipeline}, {size}", command, floor, f"frame.run({pipeline!r}, {scan!r})")
        for pipeline, libraries in (("aortic_nn", "torch"), ("coronary", "numba")):
            folder = FOLDER / demos[pipeline] / size
            mask, scan = str(folder / "labels.nii.gz"), str(folder / "image.nii.gz")
            extra, labels = (
                (("--image", scan, "--label", 1, "--label", 2), f", image={scan!r}, label=[1, 2]")
                if pipeline == "aortic_nn"
                else ((), "")
            )
            floor = f"import frame, {libraries}; frame.read_image({mask!r})" + f"; frame.read_image({scan!r})" * bool(
                extra
            )
            command = ("measure", "--pipeline", pipeline, mask, *extra, *out, "--no-report")
            row(f"`measure` {pipeline}, {size}", command, floor, f"frame.measure({pipeline!r}, {mask!r}{labels})")
        folder = FOLDER / demos["aortic_nn"] / size
        mask, scan = str(folder / "labels.nii.gz"), str(folder / "image.nii.gz")
        floor = f"import frame, pyvista; frame.read_image({mask!r}); frame.read_image({mask!r})"
        row(
            f"`evaluate`, {size}",
            ("evaluate", folder, folder),
            floor,
            f"frame.evaluate({str(folder)!r}, {str(folder)!r})",
        )
        row(f"`inspect`, {size}", ("inspect", scan), "import frame, nibabel", f"frame.inspect({scan!r})")
        shapes = [shutil.copy(folder / "root.vtp", FOLDER / f"shape{number}.vtp") for number in range(count)]
        row(
            f"`shape-model`, {count} shapes", ("shape-model", *shapes, *out), "import frame, pyvista, matplotlib.figure"
        )
    for kind in dict.fromkeys(demos.values()):
        row(f"`phantom` {kind}", ("phantom", kind, "--seed", seed, *out), "import frame, scipy.ndimage")
    scores.finish()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", seed]:
            make(int(seed))
        case ["call", call]:
            in_python(call)
        case given:
            main(int(given[0]) if given else int(time()) % 2**31)
