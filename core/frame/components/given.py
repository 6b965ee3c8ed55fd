"""Starting from the segmentation that the user brought."""

from pydantic import Field

from frame.errors import InputError
from frame.masks import model_of_labels
from frame.model import Model
from frame.stages import Context, Initialiser
from frame.surface import Surface


class Given(Initialiser):
    """The surface of the mask or mesh that `frame measure` was given."""

    kinds = ("surface",)

    structure: str = Field("structure", pattern=r"^\w+$", description="What results call it.")

    def initialise(self, context: Context) -> Model:
        return Model({self.structure: given_surface(context)})


def given_surface(context: Context) -> Surface:
    """The user's mesh, or their mask's smoothed surface."""
    given = context.segmentation
    if given is None:
        raise InputError("This pipeline works on your own segmentation. Use `frame measure`.")
    if isinstance(given, Surface):
        return given
    whole = int(given.shape.max())
    return context.cached("given surface", lambda: model_of_labels(given, {"given": 1}, whole).surface("given"))
