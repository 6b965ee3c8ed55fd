"""`frame run`."""

from pathlib import Path
from typing import Annotated

import typer

from frame.cli.options import Device, Model, Output, Overwrite, PipelineName, Settings
from frame.errors import InputError


def run(
    pipeline: PipelineName,
    scan: Annotated[
        Path | None, typer.Argument(metavar="[INPUT]", help="A DICOM folder, or a NIfTI, NRRD or MHA file.")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Run on the pipeline's phantom instead of a scan.")] = False,
    output: Output = Path("out"),
    model: Model = None,
    assignments: Settings = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Do not write report.html.")] = False,
    series: Annotated[int | None, typer.Option(metavar="N", help="The DICOM series number to read.")] = None,
    spacing: Annotated[str | None, typer.Option(metavar="X,Y,Z", help="The voxel size in mm, over the file's.")] = None,
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Segment and measure one scan."""
    import frame
    from frame.config.overrides import parse_assignments
    from frame.files.atomic import check_output_folder

    if demo == (scan is not None):
        raise InputError("Give either a scan or --demo.")
    loaded = frame.Pipeline.load(pipeline, parse_assignments(assignments or []))
    loaded.weights(model)
    check_output_folder(output, overwrite)
    if demo and "demo" not in loaded.config:
        raise InputError('The pipeline names no phantom for --demo. Add one with demo = "NAME".')
    if demo:
        typer.echo(f"Drawing the {loaded.config['demo']} phantom...", err=True)
    result = frame.run(
        loaded,
        scan or frame.phantom(loaded.config["demo"]).image,
        spacing=None if spacing is None else spacing.split(","),
        series=series,
        model=model,
        device=device,
        progress=True,
    )
    result.save(output, report=not no_report, overwrite=overwrite)

    width = max(map(len, result.measurements), default=0)
    for name, one in result.measurements.items():
        typer.echo(f"{name:<{width}} {one.rounded():>7} {one.reason if one.value is None else one.unit}")
    typer.echo("\n  ".join([f"Status: {result.status}", *result.flags]))
    typer.echo(f"Results: {output / 'result.json'}" if no_report else f"Report: {output / 'report.html'}")
