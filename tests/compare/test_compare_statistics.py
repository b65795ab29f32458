import math
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from srfgp.baselines.comparison.identity import describe
from srfgp.baselines.comparison.plan import log_spaced
from srfgp.baselines.comparison.statistics import estimate
from srfgp.baselines.comparison.summary import standings
from srfgp.baselines.comparison.tables import in_words


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30))
def test_the_estimate_is_scipys_trimmed_mean(values):
    assert estimate(values).value == pytest.approx(stats.trim_mean(values, 0.25), abs=1e-6)


def test_the_interval_is_scipys_percentile_bootstrap():
    values = np.random.default_rng(1).exponential(size=20)
    trimmed = lambda sample, axis: stats.trim_mean(sample, 0.25, axis)  # noqa: E731
    expected = stats.bootstrap([values], trimmed, method="percentile", random_state=0).confidence_interval
    assert estimate(values)[1:] == pytest.approx(tuple(expected), rel=0.05)


def test_not_reached_is_never_averaged_in():
    assert estimate([1, 2, 3, 4, math.inf])[::2] == (3, math.inf)
    assert estimate([1, 2, 3, math.inf, math.inf]).value == math.inf


@pytest.mark.parametrize(
    ("firsts", "words"),
    [((10, 10, 100), "40"), ((10, 10, None), "over 40"), ((100, None, None), "not reached in 100")],
)
def test_a_seed_that_missed_gives_a_true_lower_bound(firsts, words):
    def run(first):
        rows = [defaultdict(int, steps=steps) for steps in (10, 100)]
        for row in rows:
            row["return"] = first is not None and row["steps"] >= first
        return {"agent": "mine", "settings": {"given": ""}, "rows": rows}

    table = in_words(standings([run(first) for first in firsts], 1.0, "wall"), intervals=False)
    assert dict(zip(*table, strict=True))["Steps to target"] == words


@given(st.integers(1, 10**9), st.integers(1, 50))
def test_checkpoints_rise_to_the_budget(budget, points):
    steps = log_spaced(budget, points)
    assert (
        list(steps) == sorted(set(steps)) and steps[0] >= 1 and steps[-1] == budget and len(steps) <= points
    )


def test_a_file_stands_for_its_content(tmp_path):
    path = tmp_path / "track.csv"
    path.write_text("a")
    before = describe({"track": path})
    assert describe({"track": str(path)}) == before
    path.write_text("b")
    assert describe({"track": path}) != before
