"""Runs the script as `python` would, and tells which of its lines it is at."""

from __future__ import annotations

import itertools
import os
import re
import runpy
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from .._capture import CaptureError
from .._errors import InputError, MachineError, WavecastError

_LAUNCHERS = r"python[\d.]*|torchrun|accelerate|deepspeed|torch\.distributed\.(run|launch)"
_NOT_THE_SCRIPTS = (
    "<",
    str(Path(__file__).parents[1]),
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)

# What to do about an exception, by its text.
_REMEDIES = {
    r"\b(LOCAL_RANK|RANK|WORLD_SIZE)\b|machine only has": "For several GPUs, add --gpus N.",
    r"(NVIDIA|CUDA) driver|not compiled with CUDA": "This needs a real GPU: use --track on one.",
    "": "If this line works on a GPU, it needs real tensors: use --track there.",
}


class Script:
    def __init__(self, words: list[str]) -> None:
        self._is_module = words[0] == "-m"
        self.label, *self._arguments = words[self._is_module :]
        self.name = self.label if self._is_module else Path(self.label).stem
        self._main: FrameType | None = None
        is_file = not self._is_module and Path(self.label).is_file()
        if not is_file and re.fullmatch(_LAUNCHERS, self.label):
            raise InputError(f"name the script itself, without {self.label}. --gpus N is torchrun.")
        if not is_file and not self._is_module:
            raise InputError(f"{self.label}: no such file.")

    def run(self, updates: Callable[[], int], needs: int) -> WavecastError:
        """Returns only if the script ends by itself, and then says how."""
        sys.argv[:] = [self.label, *self._arguments]
        sys.settrace(self._find_main)
        try:
            if self._is_module:
                runpy.run_module(self.label, run_name="__main__", alter_sys=True)
            else:
                self._run_file(Path(self.label).absolute())
        except SystemExit as end:
            if isinstance(end.code, str):
                print(end.code, file=sys.stderr)
            return self.ended(updates(), needs, end)
        except BaseException as error:
            return self._failure(error)
        return self.ended(updates(), needs)

    def ended(self, updates: int, needs: int, end: SystemExit | None = None) -> WavecastError:
        place = self.place_of(end) if end else self.place_now()
        # Hydra, for one, reports an exception and then exits.
        if end and end.code and isinstance(end.__context__, Exception):
            if isinstance(end.__context__, (CaptureError, KeyError)):
                return self._failure(end.__context__)
            place = self.place_of(end.__context__)
        how = f"exited with status {end.code}" if end and type(end.code) is int else "ended"
        if not updates:
            return InputError(
                f"{place}: the script {how} here, before any update. An update is a step of each "
                "torch.optim optimizer."
            )
        return InputError(
            f"{place}: the script {how} here, after too few updates ({updates})."
            + (f" It takes {needs}." if updates < needs else "")
        )

    def place_now(self) -> str:
        frame = sys._current_frames()[threading.main_thread().ident or 0]
        return self._place(traceback.walk_stack(frame))

    def place_of(self, error: BaseException) -> str:
        return self._place(reversed(list(traceback.walk_tb(error.__traceback__))))

    def _run_file(self, path: Path) -> None:
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = str(path.resolve().parent)
        module = sys.modules["__main__"] = ModuleType("__main__")
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))

    def _find_main(self, frame: FrameType, *_: Any) -> None:
        """Once it has ended, only its frame knows the script's last line."""
        if frame.f_globals.get("__name__") == "__main__":
            self._main = frame
            sys.settrace(None)

    def _place(self, innermost_first: Iterable[tuple[FrameType, int]]) -> str:
        last = [(self._main, self._main.f_lineno)] if self._main else []
        inside = itertools.takewhile(
            lambda at: at[0].f_code is not Script.run.__code__, innermost_first
        )
        for frame, line in [*inside, *last]:
            file = frame.f_code.co_filename
            if frame is self._main or not file.startswith(_NOT_THE_SCRIPTS):
                return f"{file.removeprefix(os.getcwd() + os.sep)}:{line}"  # noqa: PTH109
        return self.label

    def _failure(self, error: BaseException) -> WavecastError:
        place = self.place_of(error)
        if isinstance(error, CaptureError):
            return InputError(f"{place}: {error}.")
        if isinstance(error, WavecastError):
            return error
        if self._main is None and isinstance(error, (ImportError, SyntaxError)):
            return InputError(f"{place}: {error}.")
        if isinstance(error, ModuleNotFoundError):
            return MachineError(f"{place}: {error}. Install it for {sys.executable}.")
        start = error.__traceback__
        while start and start.tb_next and start.tb_frame is not self._main:
            start = start.tb_next
        traceback.print_exception(type(error), error, start)
        remedy = next(text for key, text in _REMEDIES.items() if re.search(key, str(error)))
        if isinstance(error, (OSError, NameError, ImportError)):
            remedy = ""
        return InputError(f"{place}: {type(error).__name__}: {error}\n{remedy}".strip())
