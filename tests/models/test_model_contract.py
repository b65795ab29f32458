"""What every model promises, a user's own included."""

import copy
import pickle
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srfgp.agents.models import SRFGP, Ensemble, ExactGP, Model, PriorMean, from_record, snapshots, to_record
from srfgp.agents.models.snapshots import linearized, mean_of
from srfgp.support.files import write_archive


class Linear(Model):
    """A user's model, with only the two required methods."""

    def __init__(self, input_dim, output_dim):
        super().__init__(input_dim, output_dim)
        self.precision, self.pull = np.eye(input_dim), np.zeros((input_dim, output_dim))

    def update(self, X, Y):
        X, Y = self.check_samples(X, Y)
        self.precision += X.T @ X
        self.pull += X.T @ Y

    def predict(self, X):
        X = self.check_inputs(X)
        solved = np.linalg.solve(self.precision, X.T).T
        return solved @ self.pull, np.tile(np.sum(solved * X, axis=1)[:, None], self.output_dim)


BUILT_IN = {
    "given": partial(SRFGP, n_features=100, length_scale=[2, 3, 2.5], signal_std=2, noise_std=[0.1, 0.2]),
    "learned": partial(SRFGP, n_features=64, linear=True),
    "adaptive": partial(SRFGP, n_features=64, adapt=True),
    "exact": partial(ExactGP, budget=110),
    "ensemble": partial(Ensemble, hidden=(16, 16), steps=2),
}


def rough(z):
    return z[0] + z[1], 0.2 * np.cos(z[2])


MAKERS = BUILT_IN | {
    "user's": Linear,
    "with a prior": lambda *sizes: PriorMean(BUILT_IN["given"](*sizes), rough),
    "user's with a prior": lambda *sizes: PriorMean(Linear(*sizes), rough),
}


def differentiate(function, X, step=1e-5):
    slopes = [(function(X + nudge) - function(X - nudge)) / (2 * step) for nudge in step * np.eye(X.shape[1])]
    return function(X), np.stack(slopes, axis=-1)


def deviation(model, X):
    return np.sqrt(np.mean(model.predict(X)[1] / model.output_scale**2, axis=1))


def uncertainty(model, X, gradient=True):
    values, gradients = np.empty(len(X)), np.empty(X.shape if gradient else (0, 0))
    snapshots.uncertainty(model.snapshot, X, values, gradients)
    return values, gradients


def samples(count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.5, 1.5, (count, 3))
    Y = np.column_stack([2 * np.sin(X[:, 0]) + X[:, 1], X[:, 2] + 0.2 * X[:, 0] ** 2])
    return X, Y + rng.normal(0, 0.05, Y.shape)


@cache
def trained(name):
    model = MAKERS[name](3, 2)
    model.update(*samples(100))
    return model


@pytest.mark.parametrize("name", MAKERS)
def test_learns_and_is_less_sure_far_away(name):
    X, Y = samples(200, seed=1)
    mean, variance = trained(name).predict(X)
    assert mean.shape == variance.shape == trained(name).aleatoric(X).shape == Y.shape
    assert np.std(mean - Y) < 0.25 * Y.std()
    assert variance.min() > 0
    assert np.median(trained(name).predict(6 * X)[1]) > 5 * np.median(variance)


@pytest.mark.parametrize("name", MAKERS)
def test_planner_paths_agree_with_predict(name):
    model, X = trained(name), 1.5 * samples(37, seed=1)[0]
    mean, jacobian = differentiate(lambda rows: model.predict(rows)[0], X)
    for tolerance, (values, slopes) in (
        (1e-6, model.linearize(X)),
        (1e-3, linearized(model.snapshot, X, model.output_dim)),
    ):
        np.testing.assert_allclose(values, mean, atol=tolerance)
        np.testing.assert_allclose(slopes, jacobian, atol=tolerance)
    np.testing.assert_allclose(mean_of(model.snapshot, np.asfortranarray(X), 2), mean, atol=1e-3)
    np.testing.assert_allclose(mean_of(snapshots.pointwise(model.snapshot), X[5:6], 2), mean[5:6], atol=1e-3)
    variance = np.empty_like(mean)
    snapshots.variance(model.snapshot, X, variance)
    np.testing.assert_allclose(variance, model.predict(X)[1], rtol=0.02, atol=1e-6)
    value, gradient = differentiate(partial(deviation, model), X)
    np.testing.assert_allclose(uncertainty(model, X, False)[0], value, rtol=0.02, atol=2e-4)
    np.testing.assert_allclose(uncertainty(model, X)[0], value, rtol=0.02, atol=2e-4)
    np.testing.assert_allclose(uncertainty(model, X)[1], gradient, atol=0.02 * abs(gradient).max())


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("learning", [False, True])
def test_every_model_reports_the_surprise_of_a_sample_before_it_learns_it(name, learning):
    model, report, z, y = copy.deepcopy(trained(name)), np.empty((2, 2)), np.ones(3), np.array([2.5, 1.0])
    (mean, variance), noise = model.predict(z), model.aleatoric(z)
    model.learner.learn(z, y, report, learning)
    np.testing.assert_allclose(report, [y - mean[0], np.sqrt(variance + noise)[0]], rtol=1e-6)
    assert np.array_equal(model.predict(z)[0], mean) != learning
    np.testing.assert_allclose(mean_of(model.snapshot, z[None], 2), model.mean(z), atol=1e-3)


@pytest.mark.parametrize("name", MAKERS)
def test_draws_are_fixed_functions_with_the_posterior_spread(name):
    model, X = trained(name), 1.5 * samples(6, seed=1)[0]
    draws, rows = model.draws(500, np.random.default_rng(0)), np.tile(X, (500, 1, 1))
    (mean, variance), values = model.predict(X), draws.mean(rows)
    assert np.all(abs(values.mean(axis=0) - mean) < 0.25 * np.sqrt(variance))
    np.testing.assert_allclose(values.std(axis=0), np.sqrt(variance), rtol=0.3)
    again, jacobian = draws.linearize(rows)
    np.testing.assert_allclose(again, values, atol=1e-4)
    step = np.array([0.01, 0, 0])
    slope = (draws.mean(rows + step) - draws.mean(rows - step)) / 0.02
    np.testing.assert_allclose(jacobian[..., 0], slope, atol=0.01)


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        ([0, np.nan, 0], [0, 0], "X holds NaN"),
        (np.zeros((2, 3)), [[0, 0], [np.inf, 0]], "Y holds NaN.*row 1"),
        (np.zeros((2, 4)), np.zeros((2, 2)), r"X must have shape \(3,\)"),
        (np.zeros((2, 3)), np.zeros((3, 2)), "2 rows and Y has 3"),
        (["a", 0, 0], [0, 0], "array of numbers"),
    ],
)
def test_a_bad_sample_changes_nothing(name, X, Y, message):
    before = trained(name).predict(np.ones(3))
    with pytest.raises(ValueError, match=message):
        trained(name).update(X, Y)
    np.testing.assert_array_equal(trained(name).predict(np.ones(3)), before)


@pytest.mark.parametrize("name", BUILT_IN)
def test_works_with_no_data_and_with_identical_samples(name):
    model, X = MAKERS[name](3, 2), samples(4)[0]
    for count in (0, 1, 30, 170):
        model.update(np.tile([1.0, 0, 1e6], (count, 1)), np.tile([0, -3.0], (count, 1)))
        drawn = model.draws(1, np.random.default_rng(0)).mean(X[None])
        results = (
            *model.predict(X),
            *linearized(model.snapshot, X, model.output_dim),
            *uncertainty(model, X),
            drawn,
        )
        assert all(np.isfinite(result).all() for result in (*results, model.noise_variance))
    np.testing.assert_allclose(model.mean([1.0, 0, 1e6]), [[0, -3]], atol=0.05)
    assert model.predict(np.empty((0, 3)))[0].shape == (0, 2)


@pytest.mark.parametrize("name", BUILT_IN)
def test_saved_and_copied_models_go_on_bit_for_bit(name, tmp_path):
    model, (X, Y) = copy.deepcopy(trained(name)), samples(44, seed=2)
    model.update(X[:11], Y[:11])
    model.update(X[11:22], Y[11:22])  # far enough to be in the middle of a refit
    model.save(tmp_path / "model.npz")
    twins = [type(model).load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))]
    for each in (model, *twins):
        for x, y in zip(X[22:], Y[22:], strict=True):
            each.update(x, y)
    for twin in twins:
        np.testing.assert_array_equal(twin.predict(X), model.predict(X))
        np.testing.assert_array_equal(uncertainty(twin, X, False)[0], uncertainty(model, X, False)[0])
    assert not np.array_equal(trained(name).mean(X), model.mean(X))


def test_load_opens_an_agents_model_and_names_what_is_wrong(tmp_path):
    path, record = tmp_path / "agent.npz", to_record(trained("given"))
    write_archive(path, "agent", {"model": record})
    np.testing.assert_array_equal(SRFGP.load(path).mean(np.ones(3)), trained("given").mean(np.ones(3)))
    with pytest.raises(ValueError, match="SRFGP, not ExactGP"):
        ExactGP.load(path)
    record["settings"]["n_features"] = 512
    with pytest.raises(ValueError, match=r"cannot rebuild.*shape"):
        from_record(record)
    with pytest.raises(ValueError, match="Linear cannot be saved"):
        trained("user's").save(path)


@pytest.mark.parametrize(
    ("make", "keywords"),
    [
        (SRFGP, {"n_features": 0, "linear": False}),
        (SRFGP, {"n_features": 10**6}),
        (SRFGP, {"length_scale": [1, 2]}),
        (SRFGP, {"noise_std": -1}),
        (SRFGP, {"signal_std": np.nan}),
        (SRFGP, {"update_scale": 1.5}),
        (SRFGP, {"groups": [[0, 3]]}),
        (SRFGP, {"groups": [0, 1]}),
        (SRFGP, {"groups": [[0], []]}),
        (ExactGP, {"budget": 0}),
        (Ensemble, {"members": 1}),
        (Ensemble, {"hidden": 64}),
        (Ensemble, {"device": "abacus"}),
    ],
)
def test_a_bad_setting_is_named(make, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        make(3, 2, **keywords)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 40), st.integers(1, 6), st.integers(1, 130), st.booleans(), st.integers(1, 70))
def test_float32_paths_hold_at_any_size(inputs, outputs, features, linear, count):
    rng = np.random.default_rng(0)
    model = SRFGP(inputs, outputs, features, 3.0, 1.0, 0.3, linear=linear)
    model.update(rng.normal(size=(10, inputs)), rng.normal(size=(10, outputs)))
    X = rng.normal(size=(count, inputs))
    np.testing.assert_allclose(mean_of(model.snapshot, X[:1], outputs), model.mean(X[:1]), atol=1e-4)
    for fast, exact in zip(linearized(model.snapshot, X, model.output_dim), model.linearize(X), strict=True):
        np.testing.assert_allclose(fast, exact, atol=1e-4)
    np.testing.assert_allclose(
        uncertainty(model, X)[1], differentiate(partial(deviation, model), X)[1], atol=1e-3
    )
