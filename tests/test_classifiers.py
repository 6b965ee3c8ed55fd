from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import RandomForestClassifier

import frame
from frame import geometry as g
from frame.classifiers.bundle import Bundle
from frame.classifiers.perceptron import Perceptron
from frame.classifiers.pose_features import Features
from frame.classifiers.trees import Trees

ROWS = np.random.default_rng(0).normal([0, 100, 0], [1, 50, 1], (3000, 3)).astype(np.float32)
LABELS = np.hypot(ROWS[:, 0], (ROWS[:, 1] - 100) / 50) < 1.1


def test_a_forest_kept_as_arrays_scores_as_scikit_learn_does():
    theirs = RandomForestClassifier(10, max_leaf_nodes=30, min_samples_leaf=3, max_samples=0.5, random_state=1)
    ours = Trees.forest(ROWS, LABELS, 10, 30, 1, lambda: 0)
    assert ours.predict(ROWS + 0.1) == pytest.approx(theirs.fit(ROWS, LABELS).predict_proba(ROWS + 0.1)[:, 1], abs=1e-5)


def test_boosting_and_a_perceptron_learn_a_disc_and_survive_saving(tmp_path):
    rows, labels = ROWS[:2000], LABELS[:2000]
    learned = {
        "a": Trees.boosted(rows, labels, 30, 0, lambda: 0),
        "b": Perceptron.fit(rows, labels, (10,), 900, 0, lambda: 0),
    }
    Bundle(learned, 1.0, "relative").save(frame.Weights([tmp_path]), "disc")
    for classifier in Bundle.load(frame.Weights([tmp_path]), "disc").classifiers.values():
        assert ((classifier.predict(ROWS[2000:]) > 0.5) == LABELS[2000:]).mean() > 0.93


@pytest.mark.parametrize("skip", [0, -5, 30_000])
def test_trees_that_would_be_walked_out_of_bounds_are_refused(skip):
    trees = Trees.forest(ROWS, LABELS, 10, 8, 0, lambda: 0)
    with pytest.raises(ValueError, match="child"):
        replace(trees, skip=np.full_like(trees.skip, skip))


def test_haar_features_measure_the_slope_along_the_hypothesis_axes():
    ramp = np.broadcast_to(np.arange(40, dtype=np.float32), (40, 40, 40)).copy()
    features = Features().haar(0.3, centred=False).on(ramp, 10)
    rows = features.at(np.full((2, 3), 20.3), np.array([np.eye(3), g.rotation([0, 0, np.pi / 2])]))
    assert rows.reshape(2, 3, 18).mean(axis=2) == pytest.approx(np.array([[3, 0, 0], [0, -3, 0]]), abs=1e-4)


def test_spherical_hog_does_not_change_when_the_volume_turns():
    volume = gaussian_filter(np.random.default_rng(0).normal(size=(21, 21, 21)), 2).astype(np.float32)
    hog, centre = Features().spherical_hog(0.9, [np.zeros(3)]), (np.full((1, 3), 10), np.eye(3)[None])
    upright = hog.on(volume, 10).at(*centre)
    assert hog.on(np.rot90(volume, axes=(0, 2)).copy(), 10).at(*centre) == pytest.approx(upright, rel=1e-3)
    assert upright.min() > 0


def test_the_forests_take_as_many_features_as_the_thesis():
    search = frame.component("initialiser", "forest_msl")
    assert (search.features("position").count, search.features("orientation").count) == (358, 63)
