"""Making a plugin's phantom, and saving it with its truth."""

from dataclasses import dataclass, field
from pathlib import Path

from frame.cases import Case
from frame.errors import InputError
from frame.files.atomic import output_folder
from frame.files.tables import write_table
from frame.findings import Measurement
from frame.labels import label_image
from frame.mesh import Mesh
from frame.registry import registry
from frame.result import FORMAT, label_record, measurement_records, write_index, write_model, write_volume
from frame.units import LengthUnit

MAX_SEED = 2**32 - 1


@dataclass(frozen=True, eq=False)
class Phantom(Case):
    """A synthetic case, with the exact values of what a pipeline would measure in it."""

    measurements: dict[str, Measurement] = field(default_factory=dict)
    length_unit: LengthUnit = "mm"
    meshes: dict[str, Mesh] = field(default_factory=dict)
    tables: dict[str, list[dict[str, object]]] = field(default_factory=dict)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """The image, and the truth as a run would write it, with truth.json for result.json."""
        assert self.truth is not None
        with output_folder(Path(folder), "truth.json", overwrite) as draft:
            write_volume(draft, "image", self.image, self.length_unit)
            write_model(draft, self.truth, label_image(self.truth, self.image), self.length_unit, self.meshes)
            for name, rows in self.tables.items():
                write_table(draft / f"{name}.csv", rows)
            truth = {
                "format": FORMAT,
                "length_unit": self.length_unit,
                "measurements": measurement_records(self.measurements),
                "landmarks": self.truth.named_landmarks(self.length_unit),
                **label_record(self.truth),
            }
            write_index(draft, "truth.json", truth)


def phantom(kind: str, seed: int = 0, **options: object) -> Phantom:
    """The phantom that `kind` and `seed` name; `options` go to its generator."""
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must be from 0 to {MAX_SEED}.")
    return registry().load("phantom", kind)[0](seed, **options)
