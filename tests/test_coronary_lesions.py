"""Stenoses, what is none, and the plaque in them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import frame
from frame_coronary.phantom import paint
from frame_coronary.phantom.tree import Lesion, Tree
from vessels import fork, mask_of, measure, open_tube, place, tube, value, vessel


@settings(max_examples=8, phases=[Phase.generate])
@given(st.floats(30, 80), st.floats(6, 16), st.floats(0, 1), st.floats(0.8, 1.8))
def test_a_lesion_in_a_tapering_vessel_is_measured(stenosis, length, eccentricity, last_radius):
    tree = Tree((vessel([[0, 0, 0], [50, 0, 0]], [2, last_radius]),), (Lesion(0, 22, length, stenosis, eccentricity),))
    result = measure(tree)
    (row,), (truth,) = result.tables["lesions"], tree.lesion_rows()
    assert row["diameter_stenosis"] == pytest.approx(stenosis, abs=4)
    assert row["area_stenosis"] == pytest.approx(100 - (100 - row["diameter_stenosis"]) ** 2 / 100, abs=0.01)
    assert row["reference_diameter"] == pytest.approx(truth["reference_diameter"], abs=0.1)
    assert row["length"] == pytest.approx(0.8 * length, abs=2)
    assert np.linalg.norm(place(row) - place(truth)) < 1.2
    assert value(result, "max_diameter_stenosis") == pytest.approx(row["diameter_stenosis"], abs=1e-3)


@pytest.mark.parametrize(
    "tree",
    [
        lambda: Tree((vessel([[0, 0, 0], [50, 0, 0]], [2.2, 0.7]),)),
        lambda: fork(radii=(2.2, 1.3, 1.2)),
        lambda: tube(lesions=[Lesion(0, 25, 12, -80)]),
        lambda: tube(0.6, lesions=[Lesion(0, 25, 10, 50)]),
    ],
    ids=["taper", "step down", "aneurysm", "too thin to grade"],
)
def test_what_is_no_stenosis(tree):
    result = measure(tree())
    assert (value(result, "max_diameter_stenosis"), result.tables["lesions"]) == (0, [])


def test_lesions_in_a_row_are_two():
    rows = measure(tube(lesions=[Lesion(0, 18, 8, 50), Lesion(0, 28, 8, 70)])).tables["lesions"]
    assert sorted(row["diameter_stenosis"] for row in rows) == pytest.approx([50, 70], abs=4)


@pytest.mark.parametrize("medina", ["1,0,0", "0,1,0", "0,0,1", "1,1,1"])
def test_medina_classes(medina):
    each = Lesion(0, 21, 7, 62), Lesion(1, 5, 7, 62), Lesion(2, 5, 7, 62)
    result = measure(fork(lesions=[one for one, digit in zip(each, medina[::2], strict=True) if digit == "1"]))
    rows = result.tables["lesions"]
    assert [row["diameter_stenosis"] for row in rows] == pytest.approx([62] * medina.count("1"), abs=5)
    assert {row["medina"] for row in [*rows, *result.tables["bifurcations"]]} == {medina}


def test_a_stenosis_of_90_per_cent_in_a_mesh_is_measured():
    result = measure(open_tube(tube(lesions=[Lesion(0, 25, 10, 90)]).lumen[0]))
    assert value(result, "max_diameter_stenosis") == pytest.approx(90, abs=2)
    assert value(result, "ffr_min") < 0.3


@pytest.mark.parametrize(
    "tree", [lambda: tube(lesions=[Lesion(0, 25, 14, 92)]), lambda: fork(lesions=[Lesion(2, 4, 8, 92)])]
)
def test_one_that_breaks_its_mask_is_still_a_tight_lesion_and_may_be_an_occlusion(tree):
    result = measure(tree())
    assert value(result, "tree_count") == 1
    assert value(result, "max_diameter_stenosis") == pytest.approx(92, abs=5)
    assert any("gap" in flag and "occluded" in flag for flag in result.flags)


def scan_of(tree, calcium, blood=400):
    """Fat, with soft plaque where the lumen is narrowed, and with calcium in the plaque beyond `calcium` mm."""
    grid = paint.grid_around(tree.branches, 0.3, 6)
    lumen, healthy = (paint.partial_volume(own, grid).array for own in (tree.lumen, tree.branches))
    along = grid.position(np.stack(np.indices(lumen.shape)[::-1], axis=-1)) @ tree.branches[0].frames[0, :, 2]
    plaque = np.maximum(healthy - lumen, 0)
    hard = plaque * (along > calcium)
    image = -80 + (blood + 80) * lumen + 140 * plaque + 900 * hard
    return (
        frame.Image(image.astype(np.float32), grid.affine),
        float(hard.sum()) * 0.3**3,
        float((plaque - hard).sum()) * 0.3**3,
    )


def with_scan(tree, scan):
    ends = {"ostium_left": tree.branches[0].points[0], "ostium_right": tree.branches[1].points[0]}
    return measure(tree, image=scan, landmarks=ends)


PAIR = Tree((tube(1.8, 36).branches[0], vessel([[0, 12, 0], [14, 12, 0]], 1.5)), (Lesion(0, 18, 12, 60, 0.8),))


@pytest.mark.parametrize("calcium", [18, 100])
def test_plaque_volumes(calcium):
    scan, hard, soft = scan_of(PAIR, calcium)
    result = with_scan(PAIR, scan)
    (row,) = result.tables["lesions"]
    assert (row["calcified_volume"], row["non_calcified_volume"]) == pytest.approx(
        (hard, soft), abs=0.12 * (hard + soft)
    )
    assert (row["calcified_volume"] == 0) == (hard == 0)
    assert value(result, "non_calcified_plaque_volume") == pytest.approx(row["non_calcified_volume"], abs=1e-3)


def test_reformations_follow_the_lumen():
    figures = {
        one.title.split(": ")[-1]: one for one in with_scan(PAIR, scan_of(PAIR, 100)[0]).findings.all_figures()[::-1]
    }
    straight, curved = (figures[kind].heatmap.values for kind in ("straightened", "curved"))
    assert straight[len(straight) // 2].min() > 350
    assert np.median(straight[0]) == -80
    assert curved.max(axis=0).min() > 350


def test_a_scan_without_contrast_gives_no_plaque_volume():
    plaque = with_scan(PAIR, scan_of(PAIR, 100, blood=40)[0]).measurements["non_calcified_plaque_volume"]
    assert plaque.value is None
    assert "contrast" in plaque.reason


@pytest.mark.parametrize("thick", ["mask", "scan"])
def test_thick_slices_give_lengths_but_no_stenosis_and_no_ffr(thick):
    if thick == "mask":
        result = measure(mask_of(PAIR, [0.5, 0.5, 1.25]))
    else:
        result = with_scan(PAIR, replace(scan_of(PAIR, 100)[0], slice_thickness=1.25))
    assert value(result, "total_length") == pytest.approx(50, abs=2.5)
    assert result.tables["lesions"] == []
    for name in ("max_diameter_stenosis", "cad_rads", "ffr_min"):
        assert value(result, name) is None
        assert "1.25 mm thick" in result.measurements[name].reason
