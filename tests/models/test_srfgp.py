import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srfgp.agents.models import SRFGP, Columns, Ensemble, ExactGP
from srfgp.agents.models.gp.features import feature_rows


def function(X):
    return np.column_stack([2 * np.sin(X[:, 0]) + X[:, 1], X[:, 0] * X[:, 1]])


def samples(count, seed=0, noise=0.05, centre=0.0):
    rng = np.random.default_rng(seed)
    X = centre + rng.uniform(-1.5, 1.5, (count, 2))
    return X, function(X) + rng.normal(0, noise, (count, 2))


def adaptive(**options):
    model = SRFGP(2, 2, 64, 1.5, 2.0, 0.05, **{"adapt": True} | options)
    model.stream(*samples(1500))
    return model


def error(model, gain=1.0, **where):
    X, _ = samples(300, seed=9, **where)
    return np.std(model.mean(X) - gain * function(X))


def test_thousands_of_single_updates_equal_a_batch_and_the_closed_form():
    (X, Y), test = samples(3000), samples(20, seed=1)[0]
    online, batch = (SRFGP(2, 2, 64, 1.5, 2.0, 0.1) for _ in range(2))
    for x, y in zip(X, Y, strict=True):
        online.update(x, y)
    batch.update(X, Y)
    design, probe = (feature_rows(online.basis, rows) * 2 * np.sqrt(online.basis.prior) for rows in (X, test))
    covariance = np.linalg.inv(design.T @ design / 0.01 + np.eye(64))
    for mean, variance in (online.predict(test), batch.predict(test)):
        np.testing.assert_allclose(mean, probe @ covariance @ design.T @ Y / 0.01, atol=1e-6)
        np.testing.assert_allclose(variance[:, 0], np.sum(probe @ covariance * probe, axis=1), rtol=1e-5)


@given(st.floats(0.05, 1), st.floats(0.01, 3), st.floats(0.1, 3))
def test_one_scaled_update_matches_its_formula(scale, noise, signal):
    model = SRFGP(1, 1, 32, 1.0, signal, noise, update_scale=scale)
    model.update([0.3], [1.0])
    gain = scale * signal**2 / (signal**2 + noise**2)
    np.testing.assert_allclose(np.ravel(model.predict([0.3])), [gain, signal**2 * (1 - gain)], rtol=1e-6)


def test_the_exact_gp_matches_the_textbook_and_more_features_approach_it():
    (X, Y), test = samples(60), 1.5 * samples(50, seed=1)[0]

    def kernel(a, b):
        return 4 * np.exp(-0.5 * np.sum((a[:, None] - b) ** 2, axis=2))

    weights = np.linalg.solve(kernel(X, X) + 0.01 * np.eye(60), kernel(X, test)).T
    expected = weights @ Y, 4 - np.sum(weights * kernel(test, X), axis=1)
    exact, gaps = ExactGP(2, 2, 1.0, 2.0, 0.1), []
    for x, y in zip(X, Y, strict=True):
        exact.update(x, y)
    np.testing.assert_allclose(exact.mean(test), expected[0], atol=1e-8)
    np.testing.assert_allclose(exact.predict(test)[1][:, 0], expected[1], atol=1e-8)
    for features in (16, 128, 1024):
        model = SRFGP(2, 2, features, 1.0, 2.0, 0.1)
        model.update(X, Y)
        gaps.append(np.std(model.mean(test) - expected[0]))
    assert gaps[0] > gaps[1] > gaps[2] and gaps[2] < 0.07


def test_a_full_exact_gp_equals_a_fresh_one_on_the_samples_that_it_kept():
    (X, Y), full, fresh = (
        samples(120),
        ExactGP(2, 2, 1.0, 2.0, [0.1, 0.3], budget=30),
        ExactGP(2, 2, 1.0, 2.0, [0.1, 0.3]),
    )
    for x, y in zip(X, Y, strict=True):
        full.update(x, y)
    fresh.update(*full.samples())
    assert not np.array_equal(full.samples()[0], X[:30])
    np.testing.assert_allclose(full.predict(X), fresh.predict(X), atol=1e-9)


def test_linear_features_alone_are_ridge_regression():
    X, Y = samples(40)
    model = SRFGP(2, 2, 0, 1.0, 1.0, 0.5, linear=True)
    model.update(X, Y)
    design = np.column_stack([X, np.ones(40)])
    np.testing.assert_allclose(
        model.mean(X), design @ np.linalg.solve(design.T @ design + 0.25 * np.eye(3), design.T @ Y)
    )


def test_groups_make_a_sum_of_functions_and_are_saved_with_the_column_names(tmp_path):
    model = SRFGP(2, 2, 60, 1.0, 2.0, 0.05, groups=[[0], [1], [0]])
    model.columns = Columns(("a", "b"), ("c", "d"))
    X, Y = samples(200)
    model.update(np.column_stack([X[:, 0], X[:, 1] * (X[:, 0] < 0)]), Y - X[:, 1:] * (X[:, :1] >= 0))
    model.save(tmp_path / "model.npz")
    model = SRFGP.load(tmp_path / "model.npz")
    corners = model.mean([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    np.testing.assert_allclose(corners[0] + corners[3], corners[1] + corners[2], atol=1e-9)
    assert corners[3, 0] == pytest.approx(2 * np.sin(1) + 1, abs=0.1)  # far from every sample
    assert np.count_nonzero(model.basis.frequencies, axis=1).tolist() == [20, 10]
    assert model.columns == (("a", "b"), ("c", "d")) and model.groups == [[0], [1], [0]]


def test_variance_stays_positive_with_repeats_tiny_noise_and_mixed_scales():
    model, X = SRFGP(2, 1, 32, [1e-3, 1e4], 100.0, 1e-6), np.tile([[1e-3, 2e4], [0, 0]], (50_000, 1))
    model.stream(X, X[:, 1:] / 1e3)
    mean, variance = model.predict(X[:2])
    assert variance.min() > 0 and mean[:, 0] == pytest.approx([20, 0], abs=1e-4)


def test_learned_hyperparameters_find_the_noise_whatever_the_units():
    (X, Y), test, errors = samples(300), samples(200, seed=1)[0], []
    for unit, offset in ((1.0, 0.0), (np.array([1e4, 1e-3]), 500.0)):
        model = SRFGP(2, 2, 64)
        model.stream(X * unit + offset, Y * unit - offset)
        errors.append(np.std((model.mean(test * unit + offset) + offset) / unit - function(test)))
        np.testing.assert_allclose(np.sqrt(model.noise_variance) / unit, 0.05, rtol=0.3)
    assert errors[0] < 0.03 and errors[1] == pytest.approx(errors[0], rel=0.25)


def test_it_learns_when_every_row_is_far_out_in_some_column():
    rng, model = np.random.default_rng(0), SRFGP(40, 1, 8, linear=True, adapt=True)
    X = np.eye(40) + rng.normal(0, 1e-3, (40, 40))
    model.stream(X, np.ones(40))
    np.testing.assert_allclose(model.mean(X), 1, atol=0.01)


def test_an_input_that_wakes_up_is_learned_and_wrecks_nothing():
    X, _ = samples(200)
    X[:60, 1] *= 1e-14
    model = SRFGP(2, 2, 64, linear=True, adapt=True)
    errors, _ = model.stream(X, function(X))
    assert np.abs(errors).max() < 100 and error(model) < 0.1


def test_given_hyperparameters_stay_fixed():
    model = SRFGP(2, 2, 64, length_scale=[1.0, 3.0], noise_std=0.2)
    model.stream(*samples(100))
    assert (
        model.hyperparameters.length_scale.tolist() == [1, 3]
        and model.hyperparameters.noise_std.tolist() == [0.2] * 2
    )


def test_it_follows_a_drift_that_the_plain_update_misses_and_stays_calibrated():
    X, Y = samples(1500, seed=1)
    Y *= np.maximum(np.linspace(1, 0.6, 1500), 0.7)[:, None]
    following, plain = adaptive(), adaptive(adapt=False)
    errors, deviations = following.stream(X, Y)
    plain.stream(X, Y)
    assert error(following, 0.7) < 0.2 * error(plain, 0.7)
    assert 0.92 < np.mean(np.abs(errors) < 1.96 * deviations) < 0.98


def test_a_sudden_change_is_detected_and_relearned_but_one_wild_sample_is_not():
    model = adaptive()
    before = error(model)
    model.update([0.2, 0.1], [1e6, -1e6])
    assert not model.changes and error(model) < 1.05 * before
    X, Y = samples(100, seed=2)
    model.stream(X, 0.5 * Y)
    assert model.changes >= 1 and error(model, 0.5) < 0.05


def test_a_long_stay_elsewhere_forgets_nothing_and_winds_nothing_up():
    model = adaptive()
    before, (X, Y) = error(model), samples(20_000, seed=3)
    model.stream(0.1 * X, function(0.1 * X) + Y - function(X))
    assert error(model) < 1.2 * before
    model.stream(X[:3000], Y[:3000] * np.sin(np.arange(3000) / 50)[:, None])
    assert model.predict(20 * X[:200])[1].max() <= 4 * (1 + 1e-9)


def test_an_ensemble_tells_noise_from_ignorance():
    rng, model = np.random.default_rng(0), Ensemble(1, 1, hidden=(24, 24), steps=1)
    X = rng.uniform(-1, 1, (600, 1))
    model.update(X, X + np.where(X > 0, 0.4, 0.04) * rng.normal(size=X.shape))
    quiet, noisy = np.sqrt(model.aleatoric([-0.5, 0.5]))[:, 0]
    assert noisy == pytest.approx(0.4, rel=0.3) and quiet < 0.1
    assert model.predict([0.5])[1] < 0.2 * min(noisy**2, model.predict([6.0])[1])


def test_scaled_groups_give_the_sum_of_their_kernels_and_survive_a_save(tmp_path):
    options = {"groups": [[0], [0]], "group_scales": [(1.0, 3.0), (0.2, 1.0)]}
    SRFGP(1, 1, 400, 2.0, 1.0, 1.0, **options).save(tmp_path / "model.npz")
    model, x = SRFGP.load(tmp_path / "model.npz"), np.linspace(0, 4, 21)
    model.update([0.0], [2.0])  # with as much noise as signal, the mean is now the kernel
    kernel = 0.9 * np.exp(-0.5 * (x / 2) ** 2) + 0.1 * np.exp(-0.5 * (x / 0.4) ** 2)
    np.testing.assert_allclose(model.mean(x[:, None])[:, 0], kernel, atol=0.015)
    with pytest.raises(ValueError, match="group_scales"):
        SRFGP(1, 1, **options | {"group_scales": [(1.0, 1.0)]})
