"""`frame train`, `frame compare` and `frame shape-model`."""

from pathlib import Path
from typing import Annotated

import typer

from frame.cli.options import Channel, Device, Model, Output, Overwrite, PipelineName, Settings, Spacing

Dataset = Annotated[Path, typer.Argument(help="A Decathlon or nnU-Net folder, or one with images/ and labels/.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Sets the split, the first weights and the augmentation.")]


def train(
    pipeline: PipelineName,
    dataset: Dataset,
    output: Output = Path("model"),
    minutes: Annotated[float, typer.Option(metavar="N", help="The time for all of it.")] = 10,
    seed: Seed = 0,
    channel: Channel = None,
    spacing: Spacing = None,
    model: Model = None,
    assignments: Settings = None,
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Train a pipeline on labelled scans, or fine-tune its weights. Run it again to resume."""
    import frame
    from frame.config.overrides import parse_assignments
    from frame.files.tables import markdown_table
    from frame.training.scoring import readable

    card = frame.train(
        pipeline, dataset, output, minutes=minutes, seed=seed, settings=parse_assignments(assignments or []),
        spacing=spacing.split(",") if spacing else None, channel=channel,
        model=model, device=device, overwrite=overwrite, progress=True,
    )  # fmt: skip
    if card["validation"]:
        rows = readable(card["validation"], card["config"]["length_unit"])
        typer.echo("On the scans kept out of training:\n" + markdown_table(rows))
    typer.echo(f"Model card: {output / 'MODEL_CARD.md'}")


def compare(
    dataset: Dataset,
    pipelines: Annotated[list[str], typer.Option("--pipeline", metavar="NAME|FILE.toml", help="Repeat for each.")],
    output: Output = Path("comparison"),
    folds: Annotated[int, typer.Option(metavar="N", help="The number of folds.")] = 3,
    minutes: Annotated[
        float, typer.Option(metavar="N", help="For each pipeline and fold; 0 scores shipped weights.")
    ] = 5,
    seed: Seed = 0,
    assignments: Settings = None,
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Compare pipelines by cross-validation."""
    import frame
    from frame.config.overrides import parse_assignments
    from frame.files.tables import markdown_table
    from frame.training.scoring import readable

    summary = frame.compare(
        dataset, pipelines, output, folds=folds, minutes=minutes, seed=seed,
        settings=parse_assignments(assignments or []), device=device, overwrite=overwrite, progress=True,
    )  # fmt: skip
    typer.echo(markdown_table(readable(summary)) + f"\nPlots: {output / 'comparison.html'}")


def shape_model(
    shapes: Annotated[list[Path], typer.Argument(help="Meshes, masks or result folders.")],
    output: Output = Path("shape-model"),
    overwrite: Overwrite = False,
) -> None:
    """Bring shapes into correspondence and build their statistical model."""
    import frame

    summary = frame.shape_model(shapes, output, overwrite=overwrite, progress=True)
    typer.echo(f"{summary['shapes']} shapes of {summary['vertices']} vertices\nPage: {output / 'shape_model.html'}")
