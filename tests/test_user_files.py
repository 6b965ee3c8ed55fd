"""Landmarks and pipelines as people save them."""

import json

import pytest

import frame
from frame.files.landmarks import given_landmarks
from frame.files.markups import write_markups


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y,z\nTip,1.5,-2,3\n",
        "\ufeffPoints\r\n\r\nName ; X (mm) ; Y (mm) ; Z (mm)\r\ntip ; 1,5 ; \N{MINUS SIGN}2 ; 3\r\n;;;\r\n",
        'label, r, a, s\n"tip", "-1.5", 2, 3',
        "# CoordinateSystem = RAS\n# columns = id,x,y,z,ow,label\nnode_1,-1.5,2,3,0,tip,,2,0\n",
    ],
)
def test_landmark_tables(tmp_path, text):
    (tmp_path / "points.csv").write_bytes(text.encode())
    assert given_landmarks(tmp_path / "points.csv", ["tip"], "mm")["tip"] == pytest.approx([1.5, -2, 3])


def test_a_point_is_left_out_only_if_its_status_says_so(tmp_path):
    write_markups(path := tmp_path / "points.mrk.json", {"tip": [1, 2, 3], "base": [4, 5, 6]})
    content = json.loads(path.read_text())

    def with_status(status):
        content["markups"][0]["controlPoints"][0]["positionStatus"] = status
        path.write_text(json.dumps(content))
        return sorted(given_landmarks(path, None, "mm"))

    assert (with_status("Defined "), with_status("undefined")) == (["base", "tip"], ["base"])
    with pytest.raises(frame.InputError, match="Did you mean 'defined'"):
        with_status("defind")


def test_an_invisible_character_in_a_pipeline_is_shown(tmp_path):
    (tmp_path / "mine.toml").write_text('[initialiser]\nuse =\N{NO-BREAK SPACE}"given"\n', "utf-8")
    with pytest.raises(frame.InputError, match=r"line 2.*use =\\xa0"):
        frame.Pipeline.load(tmp_path / "mine.toml")
