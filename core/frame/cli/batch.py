"""`frame batch`."""

from pathlib import Path
from typing import Annotated

import typer

from frame.cli import options

_FAILURES_SHOWN = 10


def batch(
    pipeline: options.PipelineName,
    inputs: Annotated[list[str], typer.Argument(metavar="INPUTS...", help="Scans, folders of them, globs, or a CSV.")],
    output: options.Output = Path("cohort"),
    workers: Annotated[int | None, typer.Option(metavar="N", help="Local processes; by default one a core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to use instead.")] = None,
    model: options.Model = None,
    assignments: options.Settings = None,
    no_report: options.NoReport = False,
    series: options.Series = None,
    phase: options.Phase = None,
    channel: options.Channel = None,
    spacing: options.Spacing = None,
    dicom_seg: options.DicomSeg = False,
    device: options.Device = "cpu",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Do finished cases again too.")] = False,
) -> None:
    """Segment and measure many scans. Run it again to resume."""
    from frame.batches import runner
    from frame.config.overrides import parse_assignments

    cohort = runner.batch(
        pipeline, inputs, output, workers=workers, scheduler=scheduler, spacing=spacing.split(",") if spacing else None,
        series=series, phase=phase, channel=channel, settings=parse_assignments(assignments or []), model=model,
        device=device, report=not no_report, dicom_seg=dicom_seg, overwrite=overwrite, progress=True,
    )  # fmt: skip
    failed, counts = [row for row in cohort.rows if row["status"] == "failed"], cohort.counts
    for row in failed[:_FAILURES_SHOWN]:
        typer.echo(f"{row['case']}: {row['reason']}", err=True)
    if len(failed) > _FAILURES_SHOWN:
        typer.echo(f"The other {len(failed) - _FAILURES_SHOWN} failures are in the table.", err=True)
    kept = f" {cohort.kept} were finished already." if cohort.kept else ""
    typer.echo(
        f"{len(cohort.rows)} cases: {counts['ok']} ok, {counts['review']} to review, {len(failed)} failed.{kept}"
    )
    typer.echo(f"Table: {output / 'cohort.csv'}\nPage: {output / 'index.html'}")
    raise typer.Exit(1 if failed else 0)
