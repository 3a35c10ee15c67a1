"""Says what is being waited for, and gives up on a script that makes no update in time."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from .._errors import InputError, WavecastError
from .ending import Ending, note
from .launch import Script

POLL_S = 0.2
PROGRESS_S = 15


class Watchdog:
    def __init__(self, script: Script, ending: Ending, limit_s: int | None) -> None:
        self.updates = 0
        self._script = script
        self._ending = ending
        self._limit_s = limit_s
        self._command = os.getppid()
        self._since_s = self._told_s = time.monotonic()
        signal.signal(signal.SIGINT, ending.interrupt)
        signal.signal(signal.SIGTERM, ending.interrupt)

    def start(self, give_up: Callable[[WavecastError], NoReturn]) -> None:
        set_handler = signal.signal

        def unless_ours(number: int, handler: Any) -> Any:
            """A script's own handler would save a checkpoint, or train on."""
            ours = number in (signal.SIGINT, signal.SIGTERM) and os.getppid() == self._command
            return signal.getsignal(number) if ours else set_handler(number, handler)

        signal.signal = unless_ours  # type: ignore[assignment]
        self._since_s = self._told_s = time.monotonic()
        threading.Thread(target=self._watch, args=(give_up,), daemon=True).start()

    def count_update(self) -> None:
        self.updates += 1
        self._since_s = time.monotonic()

    def stand_down(self) -> None:
        self._limit_s = None

    def _watch(self, give_up: Callable[[WavecastError], NoReturn]) -> None:
        while os.getppid() == self._command:
            time.sleep(POLL_S)
            now_s = time.monotonic()
            if self._limit_s and now_s - self._since_s > self._limit_s:
                give_up(
                    InputError(
                        f"{self._script.place_now()}: the script is here, and has made no update "
                        f"for {self._limit_s} s. An update is a step of each torch.optim "
                        "optimizer. To wait longer, raise --timeout."
                    )
                )
            if now_s - self._told_s > PROGRESS_S:
                self._told_s = now_s
                limit = f" of {self._limit_s}" if self._limit_s else ""
                note(
                    f"waiting for update {self.updates + 1} at {self._script.place_now()} "
                    f"({now_s - self._since_s:.0f}{limit} s).",
                    interrupts=True,
                )
        self._ending.interrupt()
