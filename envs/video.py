"""Write frames to a GIF or an MP4 as they come, in flat memory."""

import contextlib
import logging
import math
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import GifImagePlugin, Image

from srfgp.support.files import MARK, PathLike, atomic_path, naming_failures
from srfgp.support.imports import require

MAX_SIDE = 8192  # px
MIN_FPS, MAX_FPS = 0.01, 1000.0
GIF_TICKS = 100  # per second: GIF counts time in hundredths
GIF_SHORTEST = 2  # ticks: browsers stretch a shorter frame to a tenth of a second
GIF_EXACT = 96  # a frame's commonest colours stay exact, so that flat areas never flicker
GIF_COLOURS = 255  # with one more index that lets the last frame show through
H264_OPTIONS = {"preset": "veryfast", "crf": "23"}


class VideoWriter:
    """`with VideoWriter("lap.gif", fps=20) as video: video.add(env.render())`.

    The suffix picks the format; `.mp4` needs the `video` extra. The file appears when the block ends, by
    Ctrl-C too. After any other exception, or with no frames, whatever was at `path` stays as it was.
    """

    def __init__(self, path: PathLike, fps: float) -> None:
        self.path = Path(path)
        self.frames = 0
        formats: dict[str, type[_Gif | _Mp4]] = {".gif": _Gif, ".mp4": _Mp4}
        if self.path.suffix.lower() not in formats:
            raise ValueError(f"cannot write a video to {path}: the name must end in .gif or .mp4")
        if not MIN_FPS <= fps <= MAX_FPS:
            raise ValueError(f"fps must be between {MIN_FPS:g} and {MAX_FPS:g}, not {fps}")
        self._shape: tuple[int, ...] | None = None
        self._closed = False
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(atomic_path(path))
            self._encoder = formats[self.path.suffix.lower()](scratch, fps)
            self._publish = stack.pop_all()

    def add(self, frame: ArrayLike) -> None:
        """Append a uint8 array of shape (height, width, 3), as `env.render()` gives in `rgb_array` mode."""
        if self._closed:
            raise ValueError(f"{self.path} is already closed")
        pixels = np.asarray(frame)
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise ValueError(
                f"a frame is a uint8 array of shape (height, width, 3), not {pixels.dtype} {pixels.shape}; "
                'make the env with render_mode="rgb_array"'
            )
        if max(pixels.shape) > MAX_SIDE:
            raise ValueError(f"a frame of shape {pixels.shape} is over the limit of {MAX_SIDE} px a side")
        if self._shape not in (None, pixels.shape):
            raise ValueError(f"this frame has shape {pixels.shape}, but the video's have {self._shape}")
        self._shape = pixels.shape
        with naming_failures(self.path):
            self._encoder.add(np.ascontiguousarray(pixels))
        self.frames += 1

    def close(self) -> None:
        """Finish the file. Closing twice is harmless."""
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._closed:
            return
        self._closed = True
        with contextlib.suppress(_Discard), self._publish:
            if self.frames and not isinstance(error, Exception):
                self._encoder.finish()
                return
            self._encoder.abandon()
            if error is None:
                logging.getLogger("srfgp").warning("srfgp: no frames, so %s was not written", self.path)
            raise _Discard


class _Discard(Exception):
    """Makes `atomic_path` drop its scratch file."""


class _Gif:
    """Pillow's `save_all` holds every frame in memory, so this uses its frame-by-frame encoder."""

    def __init__(self, path: Path, fps: float) -> None:
        self._file = path.open("wb")
        self._fps = fps
        self._offered = 0
        self._ticks = 0
        self._last: np.ndarray | None = None

    def add(self, frame: np.ndarray) -> None:
        self._offered += 1
        ticks = math.floor(self._offered * GIF_TICKS / self._fps + 0.5) - self._ticks
        if ticks < GIF_SHORTEST and self._last is not None:
            return  # dropping the frame keeps the pace true
        ticks = max(ticks, GIF_SHORTEST)
        height, width, _ = frame.shape
        colours = np.frombuffer(Image.fromarray(frame).tobytes("raw", "RGBX"), "<u4").reshape(height, width)
        image, clear = _index(colours, self._last)
        chunks = GifImagePlugin.getdata(
            image,
            duration=ticks * 1000 // GIF_TICKS,
            disposal=1,
            transparency=clear,
            include_color_table=True,
        )
        if self._last is None:
            about = {"loop": 0, "optimize": False, "comment": MARK}
            chunks = GifImagePlugin.getheader(image, info=about)[0] + chunks
        self._file.write(b"".join(chunks))  # one write, so that Ctrl-C cannot leave half a frame
        self._last = colours
        self._ticks += ticks

    def finish(self) -> None:
        with self._file:
            self._file.write(b";")

    def abandon(self) -> None:
        self._file.close()


def _index(colours: np.ndarray, last: np.ndarray | None) -> tuple[Image.Image, int]:
    """Turn packed colours into a palette image and its transparent index.

    A run of one colour is transparent only if all of it is unchanged: splitting runs compresses worse.
    """
    flat = colours.ravel()
    starts = np.flatnonzero(np.concatenate(([True], flat[1:] != flat[:-1])))
    lengths = np.diff(starts, append=flat.size)
    changed = (
        np.ones(len(starts), bool) if last is None else np.logical_or.reduceat(flat != last.ravel(), starts)
    )
    distinct, which = np.unique(flat[starts[changed]], return_inverse=True)
    palette, entries = _palette(distinct, np.bincount(which, lengths[changed]))
    runs = np.full(len(starts), len(palette), np.uint8)
    runs[changed] = entries[which]
    image = Image.fromarray(np.repeat(runs, lengths).reshape(colours.shape))
    image.putpalette(palette.tobytes() + bytes(3))
    return image, len(palette)


def _palette(distinct: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return RGB rows, and the row that stands for each packed colour."""
    rgb = distinct.view(np.uint8).reshape(-1, 4)[:, :3]
    if len(rgb) <= GIF_EXACT:
        return rgb, np.arange(len(rgb))
    exact, rare = np.split(np.argsort(-counts, kind="stable"), [GIF_EXACT])
    merged = Image.fromarray(rgb[None, rare]).quantize(GIF_COLOURS - GIF_EXACT, Image.Quantize.FASTOCTREE)
    entries = np.empty(len(rgb), int)
    entries[exact] = np.arange(GIF_EXACT)
    entries[rare] = GIF_EXACT + np.asarray(merged, int)[0]
    palette = np.concatenate((rgb[exact], np.array(merged.getpalette(), np.uint8).reshape(-1, 3)))
    return palette[: entries.max() + 1], entries


class _Mp4:
    """H.264 through PyAV. It runs in this process, so Ctrl-C leaves a file that can still be finished."""

    def __init__(self, path: Path, fps: float) -> None:
        self._av = require("av", "video")
        self._file = self._av.open(str(path), "w", options={"movflags": "+faststart"})
        self._file.metadata["comment"] = MARK
        self._stream = self._file.add_stream("libx264", Fraction(fps).limit_denominator(10_000), H264_OPTIONS)

    def add(self, frame: np.ndarray) -> None:
        height, width, _ = frame.shape
        if height % 2 or width % 2:  # colour is stored for pairs of rows and of columns
            frame = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        if not self._stream.codec_context.is_open:
            context = self._stream.codec_context
            context.height, context.width = frame.shape[:2]
        self._file.mux(self._stream.encode(self._av.VideoFrame.from_ndarray(frame, "rgb24")))

    def finish(self) -> None:
        self._file.mux(self._stream.encode())
        self._file.close()

    def abandon(self) -> None:
        self._file.close()
