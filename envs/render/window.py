"""The `human` window: real-time pacing, pause, speed-up and close."""

import logging
import os
import sys
import time
from collections.abc import Callable

import pygame

HEADLESS_DRIVERS = ("dummy", "offscreen", "evdev")
RATES = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0)  # simulated seconds per second
REFRESH = 1 / 60  # s: frames that come faster than a screen can show them are skipped
FASTER = (pygame.K_UP, pygame.K_RIGHT, pygame.K_PLUS, pygame.K_EQUALS, pygame.K_KP_PLUS)
SLOWER = (pygame.K_DOWN, pygame.K_LEFT, pygame.K_MINUS, pygame.K_KP_MINUS)
QUIT = (pygame.K_ESCAPE, pygame.K_q)


def has_display(dummy: bool = False) -> bool:
    """Whether a window opened now would be seen. With `dummy`, any driver asked for by name counts."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"} & set(os.environ):
        return False  # asking SDL would make Wayland print an error
    started = pygame.display.get_init()
    try:
        pygame.display.init()
    except pygame.error:
        return False
    driver = pygame.display.get_driver()
    if not started:
        pygame.display.quit()
    return driver not in HEADLESS_DRIVERS or (dummy and "SDL_VIDEODRIVER" in os.environ)


def ask_to_close() -> None:
    """Have an open window close when it next reads its events. A signal handler may call this."""
    if pygame.display.get_init():
        pygame.event.post(pygame.event.Event(pygame.QUIT))


class Window:
    """Each has its own `pygame.Window` and takes only its own events, so several can be open at once."""

    def __init__(self, size: tuple[int, int]) -> None:
        if not getattr(pygame, "IS_CE", False):
            raise ImportError(
                "a window needs pygame-ce, and plain pygame has been installed over it; run: "
                "pip uninstall -y pygame pygame-ce && pip install pygame-ce"
            )
        pygame.display.init()
        self._window = pygame.Window("srfgp", size, resizable=True)
        self._seen = has_display()
        if not self._seen and "SDL_VIDEODRIVER" not in os.environ:
            logging.getLogger("srfgp").warning('srfgp: there is no display; record with "rgb_array" instead')
        self.closed = False
        self.paused = False
        self.rate = 1.0
        self._due = self._shown = float("-inf")

    def show(self, paint: Callable[[tuple[int, int], str], pygame.Surface], dt: float) -> None:
        """Show `paint(size, caption)` as the next `dt` simulated seconds. Blocks while paused."""
        if self._seen and not self.closed:
            self._due = max(self._due + dt / self.rate, time.perf_counter() - 3 * REFRESH)
            time.sleep(max(self._due - time.perf_counter(), 0))
        while not self.closed:
            self._read_events()
            if not self.closed and time.perf_counter() - self._shown >= REFRESH:
                self._shown = time.perf_counter()
                screen = self._window.get_surface()
                screen.blit(paint(screen.get_size(), self._caption()))
                self._window.flip()
            if not self.paused:
                return
            time.sleep(3 * REFRESH)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            if pygame.display.get_init():  # another library may have shut pygame down, windows and all
                self._window.destroy()

    def _caption(self) -> str:
        if self.paused:
            return "PAUSED   space resumes"
        return f"{self.rate:g}×   space pause   up/down speed   esc close"

    def _read_events(self) -> None:
        if not pygame.display.get_init():
            self.close()
            return
        for event in pygame.event.get():
            target = getattr(event, "window", None) or self._window
            if event.type not in (pygame.QUIT, pygame.WINDOWCLOSE, pygame.KEYDOWN):
                continue
            if target is not self._window:
                pygame.event.post(event)
            elif event.type != pygame.KEYDOWN or event.key in QUIT:
                self.close()
            elif event.key == pygame.K_SPACE:
                self.paused = not self.paused
            elif event.key in FASTER + SLOWER:
                index = RATES.index(self.rate) + (1 if event.key in FASTER else -1)
                self.rate = RATES[min(max(index, 0), len(RATES) - 1)]
