"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer


def _pipelines(incomplete: str) -> list[str]:
    from frame.registry import registry

    return [name for name in sorted(registry().pipelines) if name.startswith(incomplete)]


Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in the output folder.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the pipeline, such as phases.1.iterations=3. Repeatable."),
]
PipelineName = Annotated[
    str, typer.Option("--pipeline", metavar="NAME|FILE.toml", help="See `frame list`.", autocompletion=_pipelines)
]
Model = Annotated[Path | None, typer.Option("--model", metavar="DIR", help="Weights to use before the shipped ones.")]
Device = Annotated[str, typer.Option("--device", metavar="cpu|cuda", help="Where networks run.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Do not write report.html.")]
DicomSeg = Annotated[bool, typer.Option("--dicom-seg", help="Also write a DICOM SEG; the scan must be DICOM.")]
Series = Annotated[int | None, typer.Option(metavar="N", help="The series to read, as `frame inspect` lists it.")]
Phase = Annotated[float | None, typer.Option(metavar="PERCENT", help="The cardiac phase to read.")]
Channel = Annotated[int | None, typer.Option(metavar="N", help="The microscope's channel to read.")]
Spacing = Annotated[
    str | None, typer.Option(metavar="X,Y,Z", help="The voxel size, over the file's: mm, or µm for microscopy.")
]
Landmarks = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Points to keep exactly: 3D Slicer markups, or a CSV.")
]
