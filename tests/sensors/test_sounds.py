"""Tests of the sound event model and its components."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from signscout import InputError
from signscout.sensors.sounds import Model, adaptation, fit, predict, training
from signscout.sensors.sounds.events import extract_events
from signscout.sensors.sounds.network import Batch, Network
from signscout.sensors.sounds.scoring import compute_score
from signscout.sensors.sounds.simulate import SoundSimulator
from signscout.sensors.sounds.templates import centre_scenes, fit_templates
from signscout.sensors.sounds.training import NetworkSize, TrainingPlan, split_folds_by_background, train_model
from signscout.tests.support import ROOT

SMALL_PLAN = TrainingPlan(5, NetworkSize(8, 3, 60), NetworkSize(16, 1, 150))
MINIMAL_PLAN = TrainingPlan(4, NetworkSize(4, 4, 2), NetworkSize(4, 2, 2))


@pytest.fixture(scope="module")
def experiment():
    """A pooling model, its out-of-fold probabilities, its training set, and test scenes from unseen microphones."""
    simulator = SoundSimulator(1, frames=16, dimensions=24, old=5, new=3)
    examples, test_scenes = (
        simulator.generate_scenes(200, simulator.generate_sites(4, 1.0)),
        simulator.generate_scenes(150, simulator.generate_sites(3, 1.5)),
    )
    (embeddings, labels), (test_scenes, truth) = ((scenes, active > 0) for scenes, active in (examples, test_scenes))
    # train_model would first train two larger models to choose `pooling`. Other tests cover that choice.
    model, out_of_fold = training._train_folds(embeddings, labels, 0, SMALL_PLAN, pooling=True, progress=lambda _: None)
    return model, out_of_fold, (embeddings, labels), (test_scenes, truth)


def simulate_linear_scenes(rng, count):
    """Return `count` scenes that are a linear sum of their sounds, and their labels."""
    labels = (rng.random((count, 6, 8)) < 0.2).repeat(3, axis=1)
    means = np.random.default_rng(9).normal(size=(8, 10))
    return (labels @ means + 0.2 * rng.normal(size=(count, 18, 10))).astype(np.float32), labels


def test_model_beats_a_linear_model_on_unseen_microphones_and_cross_validation_predicts_its_score(experiment):
    model, out_of_fold, (embeddings, labels), (test_scenes, truth) = experiment
    weights = np.linalg.lstsq(centre_scenes(embeddings).reshape(-1, 24), centre_scenes(labels).reshape(-1, 8))[0]
    linear, probabilities = (
        compute_score(truth, centre_scenes(test_scenes) @ weights + 0.25, 5),
        predict(model, test_scenes),
    )
    model_score = compute_score(truth, probabilities, 5)
    assert model_score.total > linear.total + 12
    assert abs(model_score.total - compute_score(labels, out_of_fold, 5).total) < 8


def test_best_out_of_fold_threshold_is_one_half(experiment):
    _, out_of_fold, (_, labels), _ = experiment
    assert max((0.2, 0.35, 0.5, 0.65, 0.8), key=lambda level: compute_score(labels, out_of_fold >= level, 5).f1) == 0.5


def test_saved_model_gives_the_same_predictions_and_accepts_any_scene_length(experiment):
    model, _, _, (test_scenes, truth) = experiment
    model.save("night.model")
    loaded = Model.load("night.model")
    assert np.array_equal(predict(loaded, test_scenes[:20]), predict(model, test_scenes[:20]))
    assert predict(loaded, test_scenes[:3, :1]).shape == (3, 1, 8)
    separate = np.array([predict(loaded, scene) for scene in test_scenes[:20]])
    assert (
        compute_score(truth[:20], separate, 5).f1
        > compute_score(truth[:20], predict(loaded, test_scenes)[:20], 5).f1 - 0.1
    )


def test_scenes_are_predicted_in_groups_and_keep_their_order(experiment, monkeypatch):
    model, _, _, (test_scenes, _) = experiment
    monkeypatch.setattr(adaptation, "_MAX_GROUP_SCENES", 20)
    assert predict(model, test_scenes[:40])[20:] == pytest.approx(predict(model, test_scenes[20:40]), abs=1e-5)


def test_stored_model_of_format_1_gives_its_original_predictions():
    model = Model.load(ROOT / "tests/stored/sounds-1.model")
    with np.load(ROOT / "tests/stored/sounds-1.npz") as stored:
        assert predict(model, stored["embeddings"]) == pytest.approx(stored["probabilities"], abs=0.01)


@pytest.mark.parametrize("shape", [(4, 1, 1, 1), (5, 2, 3, 7), (4, 100, 2, 2), (4, 3, 130, 2)], ids=str)
def test_training_accepts_any_shape_and_predictions_are_valid_probabilities(shape):
    rng = np.random.default_rng(0)
    embeddings, labels = rng.normal(size=shape[:3]).astype(np.float32), rng.random((*shape[:2], shape[3])) < 0.2
    labels[0, 0], embeddings[..., 1:2] = True, 7  # a constant dimension
    model, out_of_fold = train_model(embeddings, labels, MINIMAL_PLAN, 0, lambda _: None)
    for probabilities in (
        out_of_fold,
        predict(model, embeddings),
        predict(model, embeddings * 1e30),
        predict(model, 0 * embeddings),
    ):
        assert probabilities.shape == labels.shape
        assert ((probabilities >= 0) & (probabilities <= 1)).all()


def test_fit_is_seeded_and_accepts_lists_at_any_scale(monkeypatch):
    monkeypatch.setattr(training, "QUICK", TrainingPlan(2, NetworkSize(4, 2, 5), NetworkSize(1, 1, 0)))
    scenes, labels = simulate_linear_scenes(np.random.default_rng(0), 8)
    first, again, reseeded = (predict(fit(scenes, labels, quick=True, seed=seed), scenes) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, reseeded)
    tiny = scenes * 2.0**-40
    assert predict(fit(tiny.tolist(), labels.astype(float), quick=True), tiny) == pytest.approx(first, abs=1e-3)


@pytest.mark.parametrize(
    ("embeddings", "labels", "message"),
    [
        ([[[1.0]], [[1.0], [2.0]]], [[[1]]], "ragged"),
        (np.eye(3)[..., None], np.ones((3, 3, 1)), "needs 4 scenes or more, got 3"),
        (np.ones((4, 2, 2)), np.ones((4, 2, 1)), "the same in every frame"),
        (np.full((4, 2, 2), 1e300), np.ones((4, 2, 1)), "finite 32-bit numbers"),
    ],
)
def test_fit_rejects_invalid_arrays(embeddings, labels, message):
    with pytest.raises(InputError, match=message):
        fit(embeddings, labels)


def test_adaptation_corrects_two_unknown_microphones():
    rng = np.random.default_rng(0)
    templates, (scenes, labels) = (
        fit_templates(*simulate_linear_scenes(rng, 200), 1000),
        simulate_linear_scenes(rng, 80),
    )
    matrices, offsets = np.eye(10) + 0.1 * rng.normal(size=(2, 10, 10)), 2 * rng.normal(size=(2, 1, 10))
    distorted = scenes @ np.tile(matrices, (40, 1, 1)) + np.tile(offsets, (40, 1, 1))
    restored = adaptation.adapt_scenes(distorted.astype(np.float32), labels.astype(np.float32), templates).scenes
    assert centre_scenes(restored - scenes).std() < 0.25 * centre_scenes(distorted - scenes).std()


def test_each_fold_contains_exactly_one_microphone():
    rng = np.random.default_rng(0)
    (scenes, labels), microphones = simulate_linear_scenes(rng, 80), rng.permutation(80) % 4
    folds = split_folds_by_background(scenes + 2 * rng.normal(size=(4, 1, 10))[microphones], labels)
    assert sorted(np.unique(microphones[in_fold]).tolist() for in_fold in folds) == [[0], [1], [2], [3]]


def test_network_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    network = Network(*(part.astype(float) for part in Network.create_random(rng, 3, 5, 3, np.zeros(2))))
    batch = Batch(rng.normal(size=(7, 4, 3)), rng.random((7, 4, 2)) < 0.5, rng.random((4, 1)))

    def compute_loss(parts):
        probabilities = expit(Network(*parts).compute_logits(batch.inputs))
        return -(np.log(np.where(batch.labels, probabilities, 1 - probabilities)) * batch.weights).sum() / 28

    for index, gradient in enumerate(network.compute_gradients(batch)):
        step = 1e-6 * rng.normal(size=gradient.shape)
        moved = [part + step if part_index == index else part for part_index, part in enumerate(network)]
        assert compute_loss(moved) - compute_loss(network) == pytest.approx((gradient * step).sum(), rel=1e-3)


def test_score_matches_a_hand_calculation():
    labels = np.array([[1, 0], [0, 1], [1, 0], [0, 0]], bool)
    scores = compute_score(labels, np.array([[0.9, 0.5], [0.8, 0.5], [0.4, 0.1], [0.1, 0.1]]), 1)
    assert scores[:4] == pytest.approx((35 * 5 / 6 + 35 / 2 + 30 * 4 / 7, 5 / 6, 1 / 2, 4 / 7))
    assert compute_score(labels, labels * 1.0, 16).total == 100


def test_events_are_runs_of_frames_at_or_above_the_threshold():
    scene = np.array([[0.1, 0.5, 0.7, 0.2, 1.0], [0.8, 0.4, 0, 0, 0]]).T
    assert np.array(extract_events(scene)) == pytest.approx(np.array([(1, 0, 1, 0.8), (0, 1, 3, 0.6), (0, 4, 5, 1.0)]))


@pytest.mark.parametrize("has_distortion", [True, False])
def test_pooling_is_chosen_only_when_it_improves_cross_validation(has_distortion):
    rng = np.random.default_rng(0)
    scenes, labels = simulate_linear_scenes(rng, 160)
    sites = np.arange(160) % 4
    if has_distortion:
        scenes = (
            scenes @ (np.eye(10) + 0.25 * rng.normal(size=(4, 10, 10)))[sites] + 3 * rng.normal(size=(4, 1, 10))[sites]
        )
    else:  # each site has a sound that never stops, which pooling mistakes for the site's background
        labels = labels.copy()
        labels[np.arange(160), :, sites] = True
        scenes = labels @ rng.normal(size=(8, 10)) + 1.5 * rng.normal(size=scenes.shape)
    model, _ = train_model(
        scenes.astype(np.float32),
        labels,
        TrainingPlan(3, NetworkSize(8, 3, 80), NetworkSize(1, 1, 0)),
        0,
        lambda _: None,
    )
    model.save("a.model")
    together, separate = predict(Model.load("a.model"), scenes[:40])[0], predict(model, scenes[0])
    assert model.pooling == has_distortion != (together == pytest.approx(separate, abs=1e-3))


@pytest.mark.parametrize("better_pooling", [True, False])
def test_full_plan_is_trained_with_the_pooling_of_the_better_quick_trial(better_pooling, monkeypatch):
    scenes, labels = simulate_linear_scenes(np.random.default_rng(0), 8)
    calls = []

    def train_folds(embeddings, labels, seed, plan, pooling, progress):
        calls.append((plan, pooling))
        return SimpleNamespace(plan=plan, pooling=pooling), 1.0 * (labels if pooling == better_pooling else ~labels)

    monkeypatch.setattr(training, "_train_folds", train_folds)
    assert fit(scenes, labels).plan == training.FULL
    assert calls == [(training.QUICK, False), (training.QUICK, True), (training.FULL, better_pooling)]


def test_projection_retains_the_strongest_principal_components():
    embeddings = np.random.default_rng(0).normal(size=(100, 40, 160)) * np.geomspace(10, 1, 160)
    _, projection = training._fit_projection(embeddings)
    retained_scale = np.linalg.norm(projection, axis=1) * embeddings.std(axis=(0, 1))
    assert retained_scale[:100].min() > 0.9 > 0.5 > retained_scale[-10:].max()


def test_stored_model_of_format_2_gives_its_original_predictions():
    model = Model.load(ROOT / "tests/stored/sounds-2.model")
    with np.load(ROOT / "tests/stored/sounds-2.npz") as stored:
        assert not model.pooling
        assert predict(model, stored["embeddings"]) == pytest.approx(stored["probabilities"], abs=0.01)
