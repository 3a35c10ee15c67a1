"""Reads the options that tools/cli/run.cpp passes, and puts the parts together."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import sys
import threading
import traceback
from typing import TYPE_CHECKING, Any, NoReturn

from .._errors import InputError, MachineError, WavecastError
from .ending import Ending, note
from .launch import Script
from .watchdog import Watchdog

if TYPE_CHECKING:
    from .updates import Recording


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="wavecast run")
    for option in ("--timeout", "--gpus", "--gpus-per-node"):
        parser.add_argument(option, type=int)
    parser.add_argument("--track", nargs="?", const="cuda", metavar="DEVICE")
    parser.add_argument("--from", dest="origin")
    end = words.index("--")
    return parser.parse_args(words[:end], argparse.Namespace(script=words[end + 1 :]))


def _run(options: argparse.Namespace, ending: Ending) -> NoReturn:
    script = Script(options.script)
    if importlib.util.find_spec("torch") is None:
        raise MachineError(f"`run` needs torch. Install it for {sys.executable}.")
    where = "on the local GPU" if options.track else "without a GPU or real weights"
    note(
        f"running {script.label} {where}, until its updates are steady.\n"
        "It saves no checkpoint and changes no file that is there. The rest of it really runs."
    )
    watchdog = Watchdog(script, ending, options.timeout)

    from .._capture.libraries.patches import Patches
    from .captured import Captured
    from .distributed import Ranks, pretend_ranks
    from .guard import guard
    from .loaders import Loaders
    from .updates import watch_updates

    ranks = Ranks(options.gpus, options.gpus_per_node)
    loaders = Loaders()

    def finish(document: dict[str, Any]) -> NoReturn:
        watchdog.stand_down()
        ranks.describe(document)
        loaders.describe(document, recording.batches)
        ending.succeed(document)

    def stopped(why: WavecastError) -> NoReturn:
        """Before it was stopped, the script may have made enough updates."""
        if document := recording.so_far():
            document["warnings"].append(f"The step may not be a steady one. {why}")
            finish(document)
        ending.fail(why)

    recording: Recording
    if options.track:
        from .tracked import Tracked

        recording = Tracked(script.name, loaders, finish, options.track, options.origin)
    else:
        recording = Captured(script.name, loaders, finish, ranks.local)

    def updated() -> None:
        ending.refuse_forked()
        watchdog.count_update()
        recording.updated()

    def thread_failed(failure: threading.ExceptHookArgs) -> None:
        threading.__excepthook__(failure)
        if not options.track and failure.exc_value and " driver" in str(failure.exc_value):
            ending.fail(
                InputError(
                    f"{script.place_of(failure.exc_value)}: another thread uses the GPU, which a "
                    "capture cannot follow. Switch it off, or use --track on a GPU."
                )
            )

    with contextlib.ExitStack() as stack:
        patches = Patches()
        stack.enter_context(recording.running(patches))
        ending.on_exit(guard(patches, ending.fail))
        pretend_ranks(ranks, patches, recording.unrecorded)
        loaders.watch(patches, in_process=not options.track)
        watch_updates(patches, updated, ranks.notes.note)
        threading.excepthook = thread_failed
        ending.intercept_exit(lambda: stopped(script.ended(watchdog.updates, recording.needs)))
        watchdog.start(stopped)
        stopped(script.run(lambda: watchdog.updates, recording.needs))


def main(words: list[str]) -> NoReturn:
    ending = Ending()
    try:
        _run(_parse(words), ending)
    except WavecastError as error:
        ending.fail(error)
    except Exception:
        traceback.print_exc()
        ending.crash()
