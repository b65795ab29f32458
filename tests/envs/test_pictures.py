import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pygame
import pytest
from PIL import Image, ImageSequence

import srfgp.envs  # noqa: F401
from srfgp.envs.video import VideoWriter
from srfgp.support.files import kind_of


def frames(count=4, **options):
    env = gym.make("RandomTrack-v0", render_mode="rgb_array", **options)
    env.reset(seed=0)
    return env, [(env.step([0, 1]), env.render())[1] for _ in range(count)]


@pytest.mark.parametrize("options", [{}, {"car": "f1tenth", "obstacles": 3, "grip": 0.7}])
def test_frames_show_a_moving_scene_and_a_plan(options):
    env, (first, *_, last) = frames(**options)
    assert first.shape == (400, 600, 3) and len(np.unique(first.reshape(-1, 3), axis=0)) > 20
    assert (first != last).any()
    ahead = np.linspace(0, 20, 20) * env.unwrapped.car.scale
    env.unwrapped.show_plan(ahead, 0 * ahead, ahead / 20)
    assert (env.render() != last).any(axis=2).sum() > 100


def test_closing_the_window_is_reported_and_stepping_goes_on():
    env = gym.make("RandomTrack-v0", render_mode="human")
    env.reset(seed=0)
    assert not env.unwrapped.window_closed
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE))
    env.step([0, 0])
    assert env.unwrapped.window_closed and env.step([0, 0])[4]["progress"] > 0
    env.close()


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_another_decoder_reads_a_video_back(tmp_path, suffix):
    path, (_, originals) = tmp_path / f"lap{suffix}", frames()
    with VideoWriter(path, 20) as video:
        for frame in originals:
            video.add(frame)
    if suffix == ".gif":
        decoded = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(path))]
    else:
        decoded = [
            np.frombuffer(frame, np.uint8) for frame in list(imageio_ffmpeg.read_frames(str(path)))[1:]
        ]
    assert np.abs(np.ravel(decoded).astype(int) - np.ravel(originals)).mean() < 3


def test_a_failed_recording_leaves_the_old_file(tmp_path):
    path = tmp_path / "lap.gif"
    path.write_text("old")
    with pytest.raises(ValueError, match="uint8"), VideoWriter(path, 20) as video:
        video.add(np.zeros((4, 4, 3), np.uint8))
        video.add(None)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_ctrl_c_keeps_a_video_of_any_size_and_pace_which_is_known_as_ours(tmp_path, suffix):
    path = tmp_path / f"lap{suffix}"
    with pytest.raises(KeyboardInterrupt), VideoWriter(path, 12.5) as video:
        for shade in range(25):
            video.add(np.full((33, 51, 3), 10 * shade, np.uint8))
        raise KeyboardInterrupt
    count, seconds = imageio_ffmpeg.count_frames_and_secs(path)
    assert count == 25 and seconds == pytest.approx(2, abs=0.1) and kind_of(path) == "picture"


def test_plain_pygame_is_told_how_to_get_a_window(monkeypatch):
    monkeypatch.delattr(pygame, "IS_CE")
    monkeypatch.delattr(pygame, "Window")
    with pytest.raises(ImportError, match="pip uninstall -y pygame pygame-ce"):
        gym.make("RandomTrack-v0", render_mode="human").reset()
