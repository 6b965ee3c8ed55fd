import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import frame
from exports import another_series, companions, enhanced, save, series_of
from frame.batches.lists import Scan
from frame.batches.scans import find_scans


def found(folder, *inputs, **defaults):
    scans = find_scans([folder / one for one in inputs], folder / "out", Scan(**defaults))
    return {scan.name: scan.path.relative_to(folder).as_posix() for scan in scans}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def study():
    return series_of(np.zeros((4, 2, 2)), np.eye(4))


def test_a_folder_is_one_scan_or_many(tmp_path):
    save(study(), tmp_path / "flat")
    shutil.copytree(tmp_path / "flat", tmp_path / "copy")
    save(deep := study(), tmp_path / "deep" / "ST0" / "SE1")
    save(companions(deep), tmp_path / "deep" / "ST0" / "SE0")
    save(two := study(), tmp_path / "two" / "early")
    save(another_series(two, 2), tmp_path / "two" / "late")
    touch(
        tmp_path, "a.zip", "b [1].nii.gz", "notes.txt", "._b.nii.gz", "out/x/labels.nii.gz", "disc/DICOMDIR", "disc/A/1"
    )
    expected = {"a": "a.zip", "b_1": "b [1].nii.gz", "copy": "copy", "deep": "deep", "disc": "disc", "flat": "flat"}
    assert found(tmp_path, ".") == expected | {"early": "two/early", "late": "two/late"}
    assert found(tmp_path, ".", series=2) == expected | {"two": "two"}
    assert found(tmp_path, "flat", "fl*", "b [1].nii.gz") == {"b_1": "b [1].nii.gz", "flat": "flat"}
    assert list(found(tmp_path, "**/*.nii.gz")) == ["b_1"]
    with pytest.raises(frame.InputError, match="no file or folder"):
        found(tmp_path, "*.nrrd")


def test_a_failed_export_is_a_case_and_a_stray_report_is_not(tmp_path):
    save(whole := study(), tmp_path / "whole")
    save(companions(study())[2:3], tmp_path)
    save(companions(whole)[:3], tmp_path / "its_scouts")
    save(companions(study())[:2], tmp_path / "only_scouts")
    (tmp_path / "empty").mkdir()
    touch(tmp_path, "junk/readme", "cut/1.dcm", "earlier/result.json", "earlier/labels.nii.gz")
    assert set(found(tmp_path, ".").values()) == {"whole", "only_scouts", "empty", "junk", "cut/1.dcm"}


def test_a_series_that_is_split_over_folders_is_one_case(tmp_path):
    save((slices := study())[:2], tmp_path / "split" / "A")
    save(slices[2:], tmp_path / "split" / "B")
    save(study(), tmp_path / "whole")
    assert found(tmp_path, ".") == {"split": "split", "whole": "whole"}


def test_multi_frame_files_of_several_patients_are_several_cases(tmp_path):
    save([enhanced(study()), enhanced(study())], tmp_path)
    assert sorted(found(tmp_path, ".").values()) == sorted(path.name for path in tmp_path.iterdir())


NAMES = st.sampled_from(["a", "A", "a_a", "a a", "é", "e\u0301", "cohort.csv", "=1", "x" * 200, "…"])


@given(st.sets(st.tuples(NAMES, NAMES, st.sampled_from([".nii", ".nii.gz", ".mha"])), min_size=1, max_size=12))
def test_cases_never_share_a_folder(tmp_path_factory, paths):
    folder, files = tmp_path_factory.mktemp("names"), [f"{parent}/{stem}{suffix}" for parent, stem, suffix in paths]
    touch(folder, *files)
    names = found(folder, *files)
    assert len({name.casefold() for name in names} - {"cohort.csv"}) == len(files)
    assert names == found(folder, *files[::-1])
    assert all(len(name) < 80 and name[0].isalnum() for name in names)


@pytest.mark.parametrize(
    "text",
    [
        "case,input,phase\np1,in/a b.nii,35\np2,in/c.nii,\n",
        "\ufeffMy cohort;;\r\n\r\nCase ID;File path;Phase (%);Site\r\n"
        "p1;in\\a b.nii;35,0 %;x\r\n;;;\r\np2; in/c.nii ;NA\r\n",
        '"Input"\t"Phase"\t"Case"\n"in/a b.nii"\t35\tp1\n# left out\nin/c.nii\t\tp2',
    ],
)
def test_a_list_as_people_save_it(tmp_path, text):
    touch(tmp_path, "in/a b.nii", "in/c.nii")
    (tmp_path / "list.csv").write_bytes(text.encode())
    assert find_scans([tmp_path / "list.csv"], tmp_path / "out", Scan(series=2)) == [
        Scan(tmp_path / "in/a b.nii", series=2, phase=35, name="p1"),
        Scan(tmp_path / "in/c.nii", series=2, name="p2"),
    ]


def test_a_list_of_paths_alone_and_one_scan_in_two_phases(tmp_path):
    touch(tmp_path, "a,1.nii", "ct/1")
    (tmp_path / "list.txt").write_text("a,1.nii\ngone.nii\n")
    assert found(tmp_path, "list.txt") == {"a_1": "a,1.nii", "gone": "gone.nii"}
    (tmp_path / "list.csv").write_text("input,phase\nct,35\nct,75\n")
    first, second = find_scans([tmp_path / "list.csv"], tmp_path / "out", Scan())
    assert (first.name, replace(first, phase=75, name="ct_phase75")) == ("ct_phase35", second)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("case,input\nx,a.nii\nX,b.nii", "two cases"),
        ("input,series\na.nii,first", "Line 2 .* 'first'"),
        ("input,case\na.nii,x,y", "more cells"),
        ("case,input\nx,a.nii\ny,", "Line 3 .* no input"),
        ("who,where\nx,a.nii", "column `input`"),
    ],
)
def test_a_faulty_list_is_refused(tmp_path, text, words):
    touch(tmp_path, "a.nii")
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(frame.InputError, match=words):
        found(tmp_path, "list.csv")
