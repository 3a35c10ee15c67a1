"""Leaves the process from wherever the script is.

An exception would be caught by the script, or run its `finally` blocks and `atexit` functions,
which is where scripts save and publish their models.
"""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from .._capture_command import OUR_BUG, exit_status, tell
from .._errors import InputError, WavecastError

_exit = os._exit
_SHOW_CURSOR = b"\x1b[?25h"  # Progress bars hide it.
INTERRUPTED = 128 + signal.SIGINT


def _end_line() -> None:
    """The script may be in the middle of a progress bar."""
    bars = getattr(sys.modules.get("tqdm.std"), "tqdm", None)
    if getattr(bars, "_instances", None):
        print(file=sys.__stderr__, flush=True)


def note(message: str, interrupts: bool = False) -> None:
    if interrupts:
        _end_line()
    tell("note", message)


class Ending:
    def __init__(self) -> None:
        # Whatever the script prints, from Python or from C, must stay out of the result.
        self._result = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        sys.stdout = open(1, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        self._pid = os.getpid()
        self._once = threading.RLock()
        self._clean_up: Callable[[], None] = lambda: None
        os.register_at_fork(after_in_child=self._result.close)  # The command waits for its end.

    def on_exit(self, clean_up: Callable[[], None]) -> None:
        self._clean_up = clean_up

    def intercept_exit(self, instead: Callable[[], NoReturn]) -> None:
        """Of a script that calls `os._exit` itself."""

        def leave(status: int) -> NoReturn:
            if os.getpid() == self._pid:
                instead()
            _exit(status)

        os._exit = leave

    def refuse_forked(self) -> None:
        if os.getpid() != self._pid:
            self.fail(
                InputError(
                    "the script trains in a process of its own, which cannot be followed. Call its "
                    "function directly, or through torch.multiprocessing.spawn."
                )
            )

    def succeed(self, document: dict[str, Any]) -> NoReturn:
        with self._once:
            _end_line()
            with contextlib.suppress(BrokenPipeError), self._result:
                self._result.write(json.dumps(document))
            self._leave(0)

    def fail(self, error: WavecastError) -> NoReturn:
        with self._once:
            _end_line()
            tell("error", str(error))
            self._leave(exit_status(error))

    def crash(self) -> NoReturn:
        self._leave(OUR_BUG)

    def interrupt(self, *_: object) -> NoReturn:
        self._leave(INTERRUPTED)

    def _leave(self, status: int) -> NoReturn:
        with self._once:
            try:
                for stream in (sys.stdout, sys.stderr):
                    with contextlib.suppress(Exception):  # The script may have replaced them.
                        stream.flush()
                if os.isatty(2):
                    os.write(2, _SHOW_CURSOR)
                if os.getpid() == self._pid:
                    self._clean_up()
                for child in multiprocessing.active_children():
                    child.kill()
            finally:
                _exit(status)
