"""Draws a `Scene` into a window or an array."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # the banner would corrupt `--json` output
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # SDL would turn SIGTERM into a mere close of the window

from srfgp.envs.render.renderer import Renderer
from srfgp.envs.render.window import ask_to_close, has_display

__all__ = ["Renderer", "ask_to_close", "has_display"]
