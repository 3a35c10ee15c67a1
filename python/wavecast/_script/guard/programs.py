"""Skips other programs that would delete, copy or upload. The overlay cannot see into them."""

from __future__ import annotations

import functools
import multiprocessing.context
import os
import re
import subprocess
from collections.abc import Callable
from typing import Any, NoReturn

from ..._errors import InputError, WavecastError
from ..rebinding import rebind
from .overlay import Overlay


def _any_of(programs: str) -> re.Pattern[str]:
    return re.compile(rf"(^|[\s;&|(/])({programs})(\s|$)")


_DELETE = _any_of(r"rm|rmdir|unlink|mv|shred|-delete|--delete\S*|git\s.*\b(push|clean)")
# Before there is a model, these fetch the data.
_COPY = _any_of(
    r"cp|ln|dd|tar|zip|gzip|rsync|scp|aws|s5cmd|gsutil|gcloud|az|azcopy|rclone|hdfs|curl|dvc|hf"
    r"|huggingface-cli|wandb|git\s.*\b(add|commit)"
)
_LAUNCH = _any_of(
    r"torchrun|deepspeed|mpirun|srun|accelerate launch|torch\.distributed\.(run|launch)"
)


def guard_programs(overlay: Overlay, refuse: Callable[[WavecastError], NoReturn]) -> None:
    def refuse_launch(line: str) -> NoReturn:
        refuse(
            InputError(
                f"the script starts `{line}`, which would really train. Name the script that this "
                "runs instead. --gpus N is torchrun."
            )
        )

    def is_skipped(command: Any) -> bool:
        words = [command] if isinstance(command, (str, bytes, os.PathLike)) else command
        line = " ".join(map(os.fsdecode, words))
        if _LAUNCH.search(line):
            refuse_launch(line)
        skipped = bool(_DELETE.search(line) or (overlay.has_model and _COPY.search(line)))
        if skipped:
            overlay.skip(f"`{line}`")
        return skipped

    real_start, real_system = subprocess.Popen.__init__, os.system

    @functools.wraps(real_start)
    def start(process: Any, args: Any, *rest: Any, **options: Any) -> None:
        real_start(process, ["true"] if is_skipped(args) else args, *rest, **options)

    def guarded_exec(real: Any) -> Any:
        def execute(path: Any, words: Any, *environment: Any) -> Any:
            if os.getpid() == script:
                refuse_launch(" ".join(map(os.fsdecode, words)))
            return real(path, words, *environment)

        return execute

    script = os.getpid()
    subprocess.Popen.__init__ = start  # type: ignore[assignment]
    rebind({real_system: lambda command: 0 if is_skipped(command) else real_system(command)})
    os.execv, os.execve = guarded_exec(os.execv), guarded_exec(os.execve)
    # A forked process keeps these guards, where a spawned one would run the script without them.
    context: Any = multiprocessing.context
    for process in (context.SpawnProcess, context.ForkServerProcess):
        process._Popen = staticmethod(context.ForkProcess._Popen)
