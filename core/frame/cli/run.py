"""`frame run` and `frame measure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from frame.cli import options
from frame.errors import InputError

if TYPE_CHECKING:
    from frame import Pipeline, Result


def run(
    pipeline: options.PipelineName,
    scan: Annotated[
        Path | None, typer.Argument(metavar="[INPUT]", help="A DICOM folder or zip, NIfTI, NRRD, MHA, or a stack.")
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Run on the pipeline's phantom instead of a scan.")] = False,
    output: options.Output = Path("out"),
    model: options.Model = None,
    assignments: options.Settings = None,
    no_report: options.NoReport = False,
    series: options.Series = None,
    phase: options.Phase = None,
    channel: options.Channel = None,
    spacing: options.Spacing = None,
    landmarks: options.Landmarks = None,
    dicom_seg: options.DicomSeg = False,
    device: options.Device = "cpu",
    overwrite: options.Overwrite = False,
) -> None:
    """Segment and measure one scan."""
    import frame
    from frame.files.dicom_seg import require_dicom

    if demo == (scan is not None):
        raise InputError("Give either a scan or --demo.")
    loaded = _checked(pipeline, assignments, model, output, overwrite, measuring=False)
    if dicom_seg:
        require_dicom(scan)
    if demo and "demo" not in loaded.config:
        raise InputError('The pipeline names no phantom for --demo. Add one with demo = "NAME".')
    if demo:
        typer.echo(f"Drawing the {loaded.config['demo']} phantom...", err=True)
    result = frame.run(
        loaded, scan or frame.phantom(loaded.config["demo"]).image, spacing=spacing.split(",") if spacing else None,
        series=series, phase=phase, channel=channel, landmarks=landmarks, model=model, device=device, progress=True,
    )  # fmt: skip
    result.save(output, report=not no_report, dicom_seg=dicom_seg, overwrite=overwrite)
    _print(result, output / ("result.json" if no_report else "report.html"))


def measure(
    pipeline: options.PipelineName,
    segmentation: Annotated[Path, typer.Argument(metavar="MASK_OR_SURFACE", help="A label image, or a mesh.")],
    image: Annotated[Path | None, typer.Option(metavar="INPUT", help="The scan that it was made from.")] = None,
    label: Annotated[list[int] | None, typer.Option(metavar="N", help="The mask's value. Repeatable.")] = None,
    unit: Annotated[str | None, typer.Option(metavar="um|mm|cm|m", help="The unit of a mesh.")] = None,
    output: options.Output = Path("out"),
    model: options.Model = None,
    assignments: options.Settings = None,
    no_report: options.NoReport = False,
    series: options.Series = None,
    phase: options.Phase = None,
    channel: options.Channel = None,
    spacing: options.Spacing = None,
    landmarks: options.Landmarks = None,
    dicom_seg: options.DicomSeg = False,
    device: options.Device = "cpu",
    overwrite: options.Overwrite = False,
) -> None:
    """Measure a segmentation that another tool made."""
    import frame
    from frame.files.dicom_seg import require_dicom

    loaded = _checked(pipeline, assignments, model, output, overwrite, measuring=True)
    if dicom_seg:
        require_dicom(image)
    result = frame.measure(
        loaded, segmentation, image=image, label=label or None, unit=unit,
        spacing=spacing.split(",") if spacing else None, series=series, phase=phase, channel=channel,
        landmarks=landmarks, model=model, device=device, progress=True,
    )  # fmt: skip
    result.save(output, report=not no_report, dicom_seg=dicom_seg, overwrite=overwrite)
    _print(result, output / ("result.json" if no_report else "report.html"))


def _checked(
    pipeline: str, assignments: list[str] | None, model: Path | None, output: Path, overwrite: bool, measuring: bool
) -> "Pipeline":
    """Whatever can fail does so before the image is read."""
    import frame
    from frame.config.overrides import parse_assignments
    from frame.files.atomic import check_output_folder

    loaded = frame.Pipeline.load(pipeline, parse_assignments(assignments or []), measuring=measuring)
    loaded.weights(model)
    check_output_folder(output, overwrite)
    return loaded


def _print(result: "Result", path: Path) -> None:
    width = max(map(len, result.measurements), default=0)
    for name, one in result.measurements.items():
        spread = "" if one.uncertainty is None else f"± {one.rounded_uncertainty()} "
        typer.echo(f"{name:<{width}} {one.rounded():>7} {one.reason if one.value is None else spread + one.unit}")
    for note in result.notes:
        typer.echo(f"Note: {note}")
    typer.echo("\n  ".join([f"Status: {result.status}", *result.flags]))
    typer.echo(f"{'Report' if path.suffix == '.html' else 'Results'}: {path}")
