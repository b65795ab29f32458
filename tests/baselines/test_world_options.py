import gymnasium as gym
import pytest

from srfgp.baselines import SafetyFilter
from srfgp.envs import Car


@pytest.mark.parametrize(
    "options",
    [{"latency": 0.01}, {"car": Car(pedal_lag=0.1)}, {"dt": 0.02}, {"measure_vy": False}, {"walls": True}],
)
def test_the_safety_filter_refuses_what_it_does_not_model(options):
    with pytest.raises(ValueError, match=f"cannot keep the car safe with .*{next(iter(options))}"):
        SafetyFilter(gym.make("RandomTrack-v0", **options))
