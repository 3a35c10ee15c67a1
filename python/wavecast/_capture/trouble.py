"""Errors and counted warnings, each with the line of the user's code that caused it."""

from __future__ import annotations

import re
import sys
import traceback
from collections import Counter
from collections.abc import Iterable
from types import FrameType

from .._errors import InputError

_NOWHERE = "the step"


class CaptureError(InputError):
    """The step cannot be followed without real tensors, or it failed."""


def _package(frame: FrameType) -> str:
    """Empty for Python, torch and wavecast, which only act for their callers."""
    package: str = frame.f_globals.get("__name__", "?").partition(".")[0]
    return "" if package in ("torch", "wavecast") or package in sys.stdlib_module_names else package


def _place(innermost_first: Iterable[tuple[FrameType, int]]) -> str:
    for frame, line in innermost_first:
        if _package(frame):
            return f"{frame.f_code.co_filename}:{line}"
    return _NOWHERE


def calling_package() -> str:
    packages = (_package(frame) for frame, _ in traceback.walk_stack(sys._getframe()))
    return next(filter(None, packages), "")


def explained(error: Exception) -> str:
    """Where a capture failed, why, and what to do."""
    place = _place(reversed(list(traceback.walk_tb(error.__traceback__))))
    if isinstance(error, CaptureError):
        return f"{place}: {error}."
    if isinstance(error, RuntimeError) and re.search("(NVIDIA|CUDA) driver", str(error)):
        return f"{place}: this needs a real GPU. Leave it out, or use wavecast.track on one."
    remedy = "If this line works on a GPU, it needs real tensors: use wavecast.track there."
    if isinstance(error, TypeError) and place == _NOWHERE:
        remedy = "make_step and the function that it returns are called without arguments."
    return f"{place}: {type(error).__name__}: {error}\n{remedy}"


class Approximations:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._earlier: Counter[str] = Counter()

    def note(self, what: str) -> None:
        self._counts[f"{_place(traceback.walk_stack(sys._getframe()))}: {what}"] += 1

    def start_step(self) -> None:
        """Counts anew, but keeps what only came up before."""
        self._earlier |= self._counts
        self._counts = Counter()

    def has(self, words: str) -> bool:
        return any(words in text for text in self._counts)

    def places(self) -> list[str]:
        """The warnings without their counts."""
        return list(self._counts)

    def warnings(self) -> list[str]:
        return [
            text if count == 1 else f"{text} ({count} times)"
            for text, count in {**self._earlier, **self._counts}.items()
        ]
