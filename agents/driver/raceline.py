"""A driven lap as a closed, smooth and evenly spaced line, in the CSV format of TUM's and F1TENTH's tools."""

import numpy as np

from srfgp.agents.driver.trail import DISTANCE, PROGRESS, SPEED, X, Y
from srfgp.envs.tracks.track import Track
from srfgp.support.files import PathLike, atomic_path

NAMES = "s_m; x_m; y_m; psi_rad; kappa_radpm; vx_mps; ax_mps2"
# In wheelbases:
SPACING = 0.6  # between rows by default, which is about what those tools use
FINE = 0.1  # between the samples that are smoothed
RIPPLE = 6.0  # shorter waves in the line are taken for the poses' noise
JOIN = 15.0  # over which the lap's start is bent to meet its end


def raceline(track: Track, lap: np.ndarray, wheelbase: float, width: float, spacing: float) -> np.ndarray:
    """Rows of NAMES from one lap of the trail, with psi from the x axis. The last repeats the first."""
    direction, count = np.sign(lap[-1, PROGRESS]), int(track.length / (FINE * wheelbase))
    progress, along = np.maximum.accumulate(direction * lap[:, PROGRESS]), np.linspace(0, track.length, count)
    along = np.maximum(along, progress[0])
    points = np.interp(along, progress, lap[:, X] + 1j * lap[:, Y])
    speeds = np.interp(along, progress, lap[:, SPEED])
    distances = lap[0, DISTANCE] - lap[0, PROGRESS] + direction * along
    fade = 0.5 + 0.5 * np.cos(np.pi * np.minimum(along / min(JOIN * wheelbase, track.length / 4), 1))
    points = _joined(track, distances, points, fade, width)
    speeds = _from_flying_start(speeds, along)
    ripple = RIPPLE * wheelbase
    for _ in range(2):  # noise lengthens the line, so its samples are even only once it is smooth
        points, speeds, length = _even(np.append(points, points[0]), np.append(speeds, speeds[0]), count)
        waves = 2j * np.pi * np.fft.fftfreq(count, length / count)
        gain = 1 / (1 + np.abs(waves * ripple / (2 * np.pi)) ** 6)
        spectrum, speed_spectrum = np.fft.fft(points) * gain, np.fft.fft(speeds) * gain
        points = np.fft.ifft(spectrum)
    tangent, bend = np.fft.ifft(spectrum * waves), np.fft.ifft(spectrum * waves**2)
    curvature = (tangent.conj() * bend).imag / np.abs(tangent) ** 3
    speeds = np.clip(np.fft.ifft(speed_spectrum).real, max(speeds.min(), 0.0), speeds.max())
    reached = _reached(np.append(points, points[0]))
    s = np.linspace(0, reached[-1], max(round(reached[-1] / spacing), 8) + 1)
    x, y, ahead, kappa, vx = (
        np.interp(s, reached, np.append(values, values[0]))
        for values in (points.real, points.imag, tangent, curvature, speeds)
    )
    gains = np.diff(vx**2) / (2 * s[1])  # each holds from its row to the next
    return np.column_stack([s, x, y, np.angle(ahead), kappa, vx, np.append(gains, gains[0])])


def _joined(
    track: Track, distances: np.ndarray, points: np.ndarray, fade: np.ndarray, width: float
) -> np.ndarray:
    """Shift the start across the road to the end's offset, but never the body over an edge."""
    normals = 1j * np.exp(1j * track.heading(distances))
    offsets = ((points - track.points(distances) @ [1, 1j]) / normals).real
    left, right = track.widths(distances)
    low, high = np.minimum(width / 2 - right, offsets), np.maximum(left - width / 2, offsets)
    return points + normals * (np.clip(offsets + fade * (offsets[-1] - offsets[0]), low, high) - offsets)


def _from_flying_start(speeds: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Lift a start from rest to the lap's slowest pace after it, and ease the speeds' jump at the line."""
    launched = np.argmax(speeds >= 0.5 * np.median(speeds))
    squares = np.maximum(speeds, speeds[launched:].min()) ** 2
    stride = max(len(along) // 200, 1)
    slopes = np.diff(squares[::stride]) / np.diff(along[::stride]).max()
    rise, fall = np.abs(slopes.max()), np.abs(slopes.min())
    return np.sqrt(
        np.minimum.reduce([squares, squares[-1] + rise * along, squares[0] + fall * (along[-1] - along)])
    )


def _reached(points: np.ndarray) -> np.ndarray:
    return np.append(0.0, np.abs(np.diff(points)).cumsum())


def _even(points: np.ndarray, speeds: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, float]:
    reached = _reached(points)
    s = np.linspace(0, reached[-1], count, endpoint=False)
    return np.interp(s, reached, points), np.interp(s, reached, speeds), reached[-1]


def write_raceline(path: PathLike, rows: np.ndarray, lap_time: float, heading_from: str) -> None:
    """Readers of this format skip exactly three lines."""
    rows = rows.copy()
    if heading_from == "y":
        rows[:, 3] = np.angle(np.exp(1j * rows[:, 3]) / 1j)
    about = (
        f"A lap of {lap_time:.3f} s driven by srfgp\npsi_rad is anticlockwise from the {heading_from} axis"
    )
    with atomic_path(path) as scratch, scratch.open("w") as file:
        np.savetxt(file, rows, "%.7f", "; ", header=f"{about}\n{NAMES}")
