"""Tracks, cars and RandomTrack-v0. Importing this registers the env and loads nothing heavy."""

from typing import TYPE_CHECKING

import gymnasium

from srfgp.support.imports import lazy_names

if TYPE_CHECKING:
    from srfgp.envs.datasheet import Datasheet
    from srfgp.envs.env import Plant, RandomTrackEnv
    from srfgp.envs.simulation.car import CARS, Car
    from srfgp.envs.simulation.conditions import SCENARIOS, Conditions, Scenario
    from srfgp.envs.tracks.track import Track
    from srfgp.envs.vector import RandomTrackVectorEnv

__all__ = [
    "CARS",
    "SCENARIOS",
    "Car",
    "Conditions",
    "Datasheet",
    "Plant",
    "RandomTrackEnv",
    "RandomTrackVectorEnv",
    "Scenario",
    "Track",
]
__getattr__ = lazy_names(
    __name__,
    {
        "CARS": "simulation.car",
        "SCENARIOS": "simulation.conditions",
        "Car": "simulation.car",
        "Conditions": "simulation.conditions",
        "Datasheet": "datasheet",
        "Plant": "env",
        "RandomTrackEnv": "env",
        "RandomTrackVectorEnv": "vector",
        "Scenario": "simulation.conditions",
        "Track": "tracks.track",
    },
)

gymnasium.register(
    "RandomTrack-v0",
    entry_point="srfgp.envs.env:RandomTrackEnv",
    vector_entry_point="srfgp.envs.vector:RandomTrackVectorEnv",
    max_episode_steps=1000,
)
