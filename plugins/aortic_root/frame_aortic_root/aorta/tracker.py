"""Following the aorta from the root, section by section (proposed in Palmer 2016, section 6.3.5)."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from frame import Context, Image, Initialiser, InputError, Model, Surface, label_image
from frame.geometry import affine, basis, border_edges, rotation_minimising_frames, tube_faces, unit
from frame_aortic_root.anatomy import JUNCTION
from frame_aortic_root.aorta.rings import AROUND, SPOKES, WAVES, outlines, smoothed

_FEWEST_RINGS = 4
_LEAST_SUPPORT, _LEAST_BLOOD_HU, _LEAST_RADIUS_MM = 0.35, 90.0, 4.5
# So many sections in a row without a clear outline, and the aorta is lost.
_PATIENCE = 4
_MASK_HU = 300
# This far from the root, a sudden narrowing is the fork into the iliac arteries.
_FORK_BEYOND_MM, _FORK_NARROWING = 380.0, 0.72


class AortaTracker(Initialiser):
    """Adds the `aorta` to a fitted root, as far as the scan or the user's segmentation shows it."""

    kinds = ("surface",)

    step_mm: float = Field(3.0, ge=1, le=5, description="Between cross-sections.")
    longest_mm: float = Field(700.0, gt=0, le=2000, description="How far to follow it at most.")

    def initialise(self, context: Context) -> Model:
        root = context.model
        if root is None or not set(JUNCTION) <= root.landmarks.keys():
            raise InputError("aorta_tracker belongs in a phase, after the aortic root has been fitted.")
        image, (axes, centre, waves) = _lumen_image(context), _upper_rim(root)
        centres, shapes, lost = self._march(image, axes, centre, waves)
        if lost and context.segmentation is None:
            context.flag(f"The aorta was lost {(len(centres) - 1) * self.step_mm:.0f} mm from the root, still in view.")
        if len(centres) < _FEWEST_RINGS:
            return root
        rings = _refined(image, centres, shapes, axes)
        aorta = Surface(rings.reshape(-1, 3), tube_faces(len(rings), AROUND))
        return replace(root, structures={**root.structures, "aorta": aorta})

    def _march(
        self, image: Image, axes: np.ndarray, centre: np.ndarray, waves: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """The sections' centres and waves, and whether the aorta was lost before it ended or left the image."""
        centres, shapes, doubtful, bend = [centre], [waves], 0, np.zeros(3)
        while len(centres) * self.step_mm < self.longest_mm and doubtful < _PATIENCE:
            axes = basis(axes[:, 2] + bend, axes[:, 0])
            ahead = centres[-1] + self.step_mm * axes[:, 2]
            found = outlines(image, ahead[None], axes[None], shapes[-1][None], leeway_mm=2.5)
            waves, recent = found.waves[0], np.median([shape[0] for shape in shapes[-15:]])
            met_itself = (np.linalg.norm(np.reshape(centres[:-15], (-1, 3)) - ahead, axis=1) < waves[0]).any()
            forked = len(centres) * self.step_mm > _FORK_BEYOND_MM and waves[0] < _FORK_NARROWING * recent
            if found.in_view[0] < 0.9 or forked:
                break
            clear = found.support[0] > _LEAST_SUPPORT and found.blood[0] > _LEAST_BLOOD_HU
            doubtful = 0 if clear and waves[0] > _LEAST_RADIUS_MM and not met_itself else doubtful + 1
            shift = axes[:, :2] @ waves[1:3]
            centres.append(ahead + shift)
            shapes.append(waves * [1, 0, 0, 0.8, 0.8, 0.5, 0.5])
            # The heading follows part of each correction, and keeps some of its turn for the next step.
            bend = 0.5 * bend + 0.06 * shift / self.step_mm
            axes = basis(axes[:, 2] + 0.4 * shift / self.step_mm, axes[:, 0])
        kept = len(centres) - doubtful
        return np.array(centres[:kept]), np.array(shapes[:kept]), doubtful == _PATIENCE


def _lumen_image(context: Context) -> Image:
    """The scan, or the user's segmentation as a scan would show it."""
    given = context.segmentation
    if given is None:
        return context.image
    if isinstance(given, Surface):
        low, high = given.vertices.min(axis=0) - 10, given.vertices.max(axis=0) + 10
        voxel = max(0.7, float((high - low).max()) / 600)
        grid = Image(np.zeros(((high - low) / voxel).astype(int)[::-1], np.uint8), affine(voxel, low))
        given = label_image(Model({"given": given}), grid)
    return Image(given.array * np.int16(_MASK_HU), given.affine)


def _upper_rim(root: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The axes, centre and waves of the root's open end."""
    wall, (left, non, right) = root.surface("root"), (root.landmarks[name] for name in JUNCTION)
    up, rims = unit(np.cross(non - left, right - left)), wall.vertices[border_edges(wall.faces)[:, 0]]
    rim = rims[(rims - left) @ up > 0]
    centre = rim.mean(axis=0)
    normal = np.linalg.svd(rim - centre, full_matrices=False)[2][2]
    axes = basis(normal * np.sign(normal @ up), left - centre)
    x, y, _ = ((rim - centre) @ axes).T
    radii = np.interp(np.arctan2(*SPOKES.T[::-1]), np.arctan2(y, x), np.hypot(x, y), period=2 * np.pi)
    return axes, centre, np.linalg.lstsq(WAVES, radii)[0]


def _refined(image: Image, centres: np.ndarray, shapes: np.ndarray, first_axes: np.ndarray) -> np.ndarray:
    """Rings of points, found anew perpendicular to the smoothed centreline. The first stays on the root's rim."""
    rim, start = shapes[0], centres[0]
    shapes = shapes * [1, 0, 0, 0, 0, 0, 0]
    for _ in range(2):
        centres = smoothed(centres, 2.5)
        axes = rotation_minimising_frames(centres, first_axes[:, 0])
        shapes = smoothed(outlines(image, centres, axes, shapes, leeway_mm=2.0).waves, 1.5)
        centres = centres + np.einsum("ndk,nk->nd", axes[..., :2], shapes[:, 1:3])
        shapes[:, 1:3] = 0
    centres[0], shapes[0], axes[0] = start, rim, first_axes
    return centres[:, None] + (shapes @ WAVES.T)[..., None] * np.einsum("ak,ndk->nad", SPOKES, axes[..., :2])
