"""What the plugin registers for quantification. Importing this loads no component."""

from frame import Entry

ENTRIES = [
    Entry(
        "initialiser",
        "given_lumen",
        "frame_coronary.quantification.given:GivenLumen",
        "Your own mask or mesh of a vessel tree",
    ),
    Entry(
        "quantifier",
        "coronary",
        "frame_coronary.quantification.quantifier:Coronary",
        "Centrelines, bifurcations, stenoses, plaque and virtual FFR",
    ),
]
