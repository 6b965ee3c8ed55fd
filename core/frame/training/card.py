"""The model card that people read; card.json holds the same for programs."""

from collections.abc import Mapping
from typing import Any

from frame.files.tables import markdown_table
from frame.training.scoring import readable

_INTENSITY = {
    "hounsfield": "CT in Hounsfield units; other images are refused",
    "relative": "any; each image is scaled by its own values",
}


def model_card(card: Mapping[str, Any]) -> str:
    data = card["data"]
    validation = (
        f"On {data['held_out']} scans of the data set that were kept out of training (mean ± SD):\n\n"
        + markdown_table(readable(card["validation"], card["config"]["length_unit"]))
        if card["validation"]
        else "None: a data set of fewer than six scans is used whole for training."
    )
    size = card["template_size_mm"]
    template = " The template is a mean of the training labels." if size else ""
    return f"""# Weights for `{card["pipeline"]}`

Use them with `frame run --pipeline PIPELINE --model THIS_FOLDER SCAN`. For research; not a medical device.

| | |
|---|---|
| Made by | Frame {card["frame"]}, {"fine-tuning earlier weights" if card["fine_tuned_from"] else "from scratch"} |
| Training | {data["trained_on"]} scans, {card["minutes"]:g} minutes, seed {card["seed"]} |
| Data set | SHA-256 `{data["sha256"]}` |
| Structures | {", ".join(f"{name} ({value})" for name, value in card["structures"].items())} |
| Landmarks | {", ".join(map(repr, card["landmarks"])) or "none"} |
| Intensities | {_INTENSITY[card["intensity"]]} |
| Template | {f"{size} mm long" if size else "none"} |

## Validation

{validation}

## Limits

The figures hold for scans like those of the data set: the same modality, protocol and field of view.
They flatter the weights if a subject has scans on both sides of the split.{template}
Before you share the weights, add the data's source and licence here.
"""
