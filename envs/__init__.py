"""Tracks, cars and RandomTrack-v0. Importing this registers the env and loads nothing heavy."""

import gymnasium
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register(
    "RandomTrack-v0",
    entry_point="srfgp.envs.env:RandomTrackEnv",
    vector_entry_point="srfgp.envs.vector:RandomTrackVectorEnv",
    max_episode_steps=1000,
)
