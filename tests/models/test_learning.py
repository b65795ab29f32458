"""An SRFGP that learns its features: each mechanism against a case that needs it."""

import copy
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from srfgp.agents.models import SRFGP, ExactGP, Model, snapshots
from srfgp.agents.models.fitting.evidence import Problem, exact_evidence
from srfgp.agents.models.gp.features import feature_rows, make_basis
from srfgp.agents.models.learning import network, store
from srfgp.agents.models.snapshots import linearized, mean_of

FORMAT_1 = Path(__file__).parent / "format1"


def function(X):
    return np.column_stack([2 * np.sin(X[:, 0]) + X[:, 1], X[:, 0] * X[:, 1] + np.cos(2 * X[:, 2])])


def samples(count, seed=0, function=function, first=(-1.5, 1.5), noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.5, 1.5, (count, 3))
    X[:, 0] = rng.uniform(*first, count)
    return X, function(X) + rng.normal(0, noise, (count, 2))


def streamed(*batches, model=None):
    model = copy.deepcopy(model) or SRFGP(3, 2, 128, adapt=True)
    for batch in batches:
        model.stream(*batch)
    return model


def error(model, function=function, **where):
    X = samples(400, 99, **where)[0]
    return np.sqrt(np.mean((model.mean(X) - function(X)) ** 2))


@cache
def settled():
    return streamed(samples(1000))


def ridges(count, seed):
    """Detail along two directions of ten, which no choice of length scales can follow."""
    X = np.random.default_rng(seed).normal(size=(count, 10))
    return X, np.column_stack([np.sin(X[:, :5].sum(axis=1)), np.abs(X[:, 4:].sum(axis=1)) / 2])


@cache
def trained():
    model = SRFGP(10, 2, 128, adapt=True)
    model.stream(*ridges(1500, 0))
    return model


def test_trained_features_follow_what_plain_ones_cannot_and_claim_their_real_error():
    X, Y = ridges(1000, 1)
    plain = SRFGP(10, 2, 128, length_scale=2.5, linear=True)
    plain.update(*ridges(1500, 0))
    mean, variance = trained().predict(X)
    assert np.std(mean - Y) < 0.25 * np.std(plain.mean(X) - Y) and not trained().changes
    assert 0.9 < np.mean((mean - Y) ** 2 < 1.96**2 * (variance + trained().noise_variance)) < 0.995


def test_planners_see_the_trained_features_and_one_sample_still_moves_them():
    model, X = copy.deepcopy(trained()), 1.5 * ridges(40, 1)[0]
    X[0, 0] = 1e4  # where the function stands still
    nudges = 1e-5 * np.eye(10)
    slopes = np.stack([(model.mean(X + nudge) - model.mean(X - nudge)) / 2e-5 for nudge in nudges], axis=2)
    np.testing.assert_allclose(model.linearize(X)[1], slopes, atol=1e-5)
    np.testing.assert_allclose(linearized(model.snapshot, X, 2)[1], slopes, atol=2e-3)
    np.testing.assert_allclose(mean_of(model.snapshot, X[:2], 2), model.mean(X[:2]), atol=2e-3)
    assert model.basis.width[0] and not slopes[0, :, 0].any()

    def deviation(rows):
        return np.sqrt(np.mean(model.predict(rows)[1] / model.output_scale**2, axis=1))

    values, gradients = np.empty(40), np.empty((40, 10))
    snapshots.uncertainty(model.snapshot, X, values, gradients)
    np.testing.assert_allclose(values, deviation(X), rtol=0.01)
    expected = np.transpose([(deviation(X + nudge) - deviation(X - nudge)) / 2e-5 for nudge in nudges])
    np.testing.assert_allclose(gradients, expected, atol=0.01, rtol=0.01)
    before = model.mean(X[1] / 2)
    model.update(X[1] / 2, before + 0.05)
    assert np.all(model.mean(X[1] / 2) > before)


def test_training_goes_on_bit_for_bit_after_a_save(tmp_path):
    model, (X, Y) = copy.deepcopy(trained()), ridges(300, 2)
    model.save(tmp_path / "model.npz")
    twin = SRFGP.load(tmp_path / "model.npz")
    model.stream(X, Y)
    for x, y in zip(X, Y, strict=True):
        twin.update(x, y)
    assert not np.array_equal(model.basis.layer, trained().basis.layer)
    np.testing.assert_array_equal(twin.predict(X), model.predict(X))


def test_the_trainer_fits_a_function_by_itself():
    training, rng = network.Training(), np.random.default_rng(0)
    net = network.make_network(make_basis(3, 64, True, 0, units=32), 2, training, rng)
    for step in range(600):
        net.X[:], net.Y[:] = samples(network.BATCH, step)
        network.train(net, training, 0.0)
    X = samples(100, 999)[0]
    assert np.std(mean_of(net.function, X, 2) - function(X)) < 0.15


@pytest.mark.parametrize("count", [60, 400])
def test_a_refit_is_the_exact_posterior_on_its_features(count):
    model, (X, Y) = SRFGP(3, 2, 64, 1.2), samples(count)
    model.update(X, Y)
    design = feature_rows(model.basis, X) * np.sqrt(model.basis.prior)
    _, _, offset, signal, noise = model.hyperparameters
    for o in range(2):
        covariance = np.linalg.inv(
            design.T @ design / noise[o] ** 2 + np.eye(design.shape[1]) / signal[o] ** 2
        )
        mean = offset[o] + design @ covariance @ design.T @ (Y[:, o] - offset[o]) / noise[o] ** 2
        variance = np.sum(design @ covariance * design, axis=1)
        np.testing.assert_allclose(np.array(model.predict(X))[:, :, o], [mean, variance], atol=1e-6)


@pytest.mark.parametrize("make", [SRFGP, ExactGP])
def test_the_likelihood_drops_an_idle_input_and_finds_fine_detail(make):
    model, X = make(2, 1), np.random.default_rng(0).uniform(-1, 1, (90, 2))
    for x in X:
        model.update(x, np.sin(9 * x[:1]))
    lengths = model.hyperparameters.length_scale
    assert lengths[1] > 20 * lengths[0] and np.std(model.mean(0.9 * X)[:, 0] - np.sin(8.1 * X[:, 0])) < 0.02


def test_the_exact_likelihoods_gradient_is_its_slope():
    problem, logs = Problem(*samples(30), np.ones(2), np.full(2, 0.01)), np.log([1.0, 2.0, 0.7])
    costs = [exact_evidence(problem, np.exp(logs + 1e-5 * step)).costs.sum() for step in (*np.eye(3), 0)]
    slopes = (np.array(costs[:3]) - costs[3]) / 1e-5
    np.testing.assert_allclose(exact_evidence(problem, np.exp(logs)).gradient, slopes, rtol=1e-3)


@pytest.mark.parametrize(("count", "jitter"), [(300, 0.0), (2000, 1e-4)])
def test_an_idle_start_costs_nothing(count, jitter):
    rng, moving = np.random.default_rng(0), samples(400, 1)
    X = 0.3 + rng.normal(0, jitter, (count, 3))
    model = streamed((X, function(X) + rng.normal(0, jitter, (count, 2))), moving)
    assert error(model) < 1.25 * error(streamed(moving))
    np.testing.assert_allclose(np.sqrt(model.noise_variance), 0.05, rtol=0.3)


def test_a_region_left_long_ago_survives_a_full_store(monkeypatch):
    monkeypatch.setattr(store, "MAX_ROWS", 2048)
    model = streamed(samples(400, first=(-3, 0)))
    before = error(model, first=(-3, 0))
    model.stream(*samples(8000, 1, first=(0, 1)))
    assert error(model, first=(-3, 0)) < 1.25 * before and np.sum(model.samples()[0][:, 0] < 0) > 300


@pytest.mark.parametrize("size", [2.0, 1e6])
def test_wild_samples_are_discounted(size):
    X, Y = samples(1000)
    Y[25::50] += size
    X[[5, 300]] = 1e9
    assert error(streamed((X, Y))) < 1.5 * error(settled())


def test_intervals_hold_inside_far_outside_and_in_a_gap():
    model = streamed(samples(500, first=(-6, -4)), samples(500, 1, first=(4, 6)))
    for first, scale, most in (((4, 6), 1, 0.99), ((-1, 1), 1, 1), ((-6, 6), 3, 1)):
        X = scale * samples(500, 2, first=first)[0]
        mean, variance = model.predict(X)
        errors = mean - function(X) - np.random.default_rng(0).normal(0, 0.05, mean.shape)
        assert 0.9 < np.mean(errors**2 < 1.96**2 * (variance + model.noise_variance)) <= most


def test_a_rescaling_carries_to_regions_not_seen_since_and_outlasts_refits():
    def wet(X):
        return 0.6 * function(X)

    model = streamed(samples(1200, 1, wet, first=(0, 1.5)), model=settled())
    assert model.changes and model.learner.refit.now.anchored > 1500
    assert error(model, wet, first=(-1.5, 0)) < 0.15


def test_a_slow_drift_is_followed():
    X, Y = samples(2500, 1)
    model = streamed((X, Y * np.linspace(1, 0.7, 2500)[:, None]), model=settled())
    assert error(model, lambda X: 0.7 * function(X)) < 0.07
    first, stored = (values[:1000] for values in model.samples())
    assert np.sum(stored * function(first)) / np.sum(function(first) ** 2) < 0.85  # so refits can follow too


def test_bursts_of_large_errors_count_as_noise_and_not_as_faults():
    X, Y = samples(1500)
    bursts = (np.arange(1500) % 100 >= 96) & (np.arange(1500) > 400)
    Y[bursts] += 1.5 * np.random.default_rng(0).choice([-1, 1], (bursts.sum(), 1))
    model = streamed((X, Y))
    assert np.all(model.noise_variance > np.var(Y - function(X))) and not model.changes


def test_a_change_that_needs_new_features_displaces_the_old_samples():
    def other(X):
        return function(X) + np.sin(3 * X[:, 1:2])

    assert error(streamed(samples(1500, 1, other), model=settled()), other) < 0.1


def test_runs_of_errors_at_a_contact_are_learned_and_not_taken_for_change():
    def contact(X):
        return function(X) + 20 * np.maximum(X[:, :1] - 1.2, 0) * np.sign(X[:, 1:2])

    X = 1.5 * np.sin(np.arange(2500)[:, None] * [0.021, 0.057, 0.133])
    model = streamed((X, contact(X)))
    assert not model.changes and np.std(model.mean(X) - contact(X)) < 0.4 * np.std(contact(X) - function(X))


@pytest.mark.parametrize("name", ["given", "refitting", "frozen", "exact"])
def test_format_1_files_predict_as_they_did_and_go_on_learning(name):
    """They were saved by the released version, two of them in the middle of a refit."""
    model, X = Model.load(FORMAT_1 / f"{name}.npz"), np.array([[0.3, -0.4], [1, 1], [4, 0]])
    expected = json.loads((FORMAT_1 / "predictions.json").read_text())[name]
    np.testing.assert_allclose(model.predict(X), expected, rtol=1e-9)
    assert len(model.samples()[0]) == {"refitting": 101, "exact": 38}.get(name, 0)
    X = samples(60)[0][:, :2]
    Y = np.column_stack([2 * np.sin(X[:, 0]) + X[:, 1], X[:, 0] * X[:, 1]])
    before = np.mean((model.mean(X) - Y) ** 2)
    for x, y in zip(X, Y, strict=True):
        model.update(x, y)
    assert np.mean((model.mean(X) - Y) ** 2) < before


def test_the_picture_shows_the_mean_through_the_samples(tmp_path):
    figure = settled().plot(tmp_path / "slices.png", inputs=[0], outputs=[0], at=[0, 0.5, 0])
    for line, spread in zip(figure.axes[0].lines, (0.06, 0.1), strict=True):
        x, y = line.get_data()
        assert np.std(y - 2 * np.sin(x) - 0.5) < spread
    assert (tmp_path / "slices.png").stat().st_size > 10_000
    with pytest.raises(ValueError, match="no samples to draw"):
        SRFGP(1, 1, 8, 1.0, 1.0, 0.1).plot()
