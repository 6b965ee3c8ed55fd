"""aortic_nn on the five real contrast scans, stored in other orientations too. Reports go to build/real/."""

import numpy as np
import SimpleITK as sitk

import frame
from common import BUILD, CHEST, CONTRAST_SCANS, Scores, require_data
from frame import geometry as g
from frame_aortic_root.sizing import RootSections

# From the report of another program on totalseg-cta; not expert truth.
HINGE_CENTRE, PLANE_CENTRE, NORMAL = (14.8, -183.7, 659.6), (14.0, -184.1, 660.8), (-0.53, -0.26, 0.81)
AREA, SINUS, JUNCTION = 490, 33.5, 33.0


def to_itk(image: frame.Image) -> sitk.Image:
    volume = sitk.GetImageFromArray(image.array)
    volume.SetSpacing(image.spacing)
    volume.SetDirection((image.affine[:3, :3] / image.spacing).ravel())
    volume.SetOrigin(image.affine[:3, 3])
    return volume


def turned(result: frame.Result, axis: np.ndarray) -> tuple[sitk.Image, np.ndarray]:
    """The anatomy turned by 15 degrees about the root and resampled on the scan's own grid."""
    centre = result.model.pose[:3, 3]
    turn = g.affine(shift=centre) @ g.affine(g.rotation(np.radians(15) * axis)) @ g.affine(shift=-centre)
    back = np.linalg.inv(turn)
    volume = sitk.Clamp(to_itk(result.image), sitk.sitkFloat32, -1024, 3071)
    return sitk.Resample(volume, sitk.AffineTransform(back[:3, :3].ravel(), back[:3, 3]), sitk.sitkBSpline, -1024), turn


def compare(scores: Scores, title: str, result: frame.Result, variants: list[tuple[sitk.Image, np.ndarray]]) -> None:
    shifts, areas, one_sided = [], [], 0
    for image, turn in variants:
        other = frame.run("aortic_nn", image)
        shared = result.landmarks.keys() & other.landmarks.keys()
        one_sided += len(result.landmarks.keys() ^ other.landmarks.keys())
        shifts += [np.linalg.norm(g.transform(turn, result.landmarks[name]) - other.landmarks[name]) for name in shared]
        areas.append(other.measurements["annulus_area"].value / result.measurements["annulus_area"].value - 1)
    scores.at_most(f"  {title}: largest landmark shift", max(shifts), 1.5, "mm")
    scores.at_most(f"  {title}: largest change of annulus area", 100 * np.abs(areas).max(), 3, "%")
    if one_sided:
        scores.note(f"  {title}: ostia seen in only one of the two", one_sided)


def against_reference(scores: Scores, result: frame.Result) -> None:
    annulus, wall = RootSections.of(result.model).annulus, result.model.surface("root")
    values = {name: one.value for name, one in result.measurements.items()}
    scores.at_most("  annulus centre from the reference", np.linalg.norm(annulus.centre - HINGE_CENTRE), 3, "mm")
    scores.at_most("  annulus normal from the reference", g.angle_between(annulus.plane[:3, 2], NORMAL), 12, "deg")
    scores.at_most("  annulus area from the reference", 100 * abs(values["annulus_area"] / AREA - 1), 12, "%")
    in_their_plane = g.section(wall.vertices, wall.faces, g.affine(g.basis(NORMAL), PLANE_CENTRE))
    scores.note("  area of the wall in the reference's own plane", in_their_plane.area, "mm2")
    scores.note("  height of that plane over the hinges", (PLANE_CENTRE - annulus.centre) @ annulus.plane[:3, 2], "mm")
    scores.at_most("  sinus diameter from the reference", abs(values["sinus_diameter"] - SINUS), 3, "mm")
    scores.at_most("  junction diameter from the reference", abs(values["stj_diameter"] - JUNCTION), 3, "mm")


def main() -> None:
    require_data()
    scores = Scores()
    for scan in CONTRAST_SCANS:
        result = frame.run("aortic_nn", CHEST / scan)
        result.save(BUILD / "real" / scan.split("/")[0].split(".")[0], overwrite=True)
        print(scan, result.status, ", ".join(f"{name} {one.rounded()}" for name, one in result.measurements.items()))
        stored = [(sitk.DICOMOrient(to_itk(result.image), order), np.eye(4)) for order in ("RAI", "SLP", "AIR")]
        compare(scores, "axes flipped or permuted", result, stored)
        compare(scores, "turned by 15 degrees", result, [turned(result, axis) for axis in np.eye(3)])
        if scan.startswith("totalseg-cta"):
            against_reference(scores, result)
    scores.finish()


if __name__ == "__main__":
    main()
