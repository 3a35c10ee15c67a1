"""The Python half of `wavecast capture`: prints a model's step as a workload file."""

import argparse
import gc
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from ._capture import CaptureError, capture_document
from ._errors import InputError, MachineError, WavecastError
from ._zoo.recipe import OPTIMIZERS, PRECISIONS, Recipe, library

BAD_INPUT = 2
MACHINE_LACKS = 3
OUR_BUG = os.EX_SOFTWARE  # Not 1, with which Python itself says that it lacks this package.


def _size(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 2 billion")
    return int(text)


def parse(words: list[str]) -> tuple[str, Recipe]:
    parser = argparse.ArgumentParser(prog="wavecast capture", exit_on_error=False)
    parser.add_argument("model")
    for option in ("--batch", "--size", "--seq-len"):
        parser.add_argument(option, type=_size)
    parser.add_argument("--precision", type=str.lower, choices=PRECISIONS, default=Recipe.precision)
    parser.add_argument("--optimizer", type=str.lower, choices=OPTIMIZERS, default=Recipe.optimizer)
    for flag in ("--channels-last", "--checkpointing"):
        parser.add_argument(flag, action="store_true")
    try:
        options = vars(parser.parse_args(words))
    except argparse.ArgumentError as error:
        raise InputError(f"{error.argument_name}: {error.message}.") from error
    return options.pop("model"), Recipe(**options)


def _failure(model: str, error: BaseException) -> WavecastError:
    """The model's code can raise anything, while it is imported or while it is captured."""
    cause = error.__cause__ if isinstance(error, CaptureError) else error
    if isinstance(cause, WavecastError) and not isinstance(cause, CaptureError):
        return cause
    if isinstance(cause, ModuleNotFoundError):
        return MachineError(f"{model}: {cause}. Install it for {sys.executable}.")
    if isinstance(error, CaptureError):
        return InputError(str(error))
    file = Path(model.rpartition(":")[0])
    frames = traceback.extract_tb(error.__traceback__)
    places = [model, *(f"{file}:{f.lineno}" for f in frames if Path(f.filename) == file)]
    return InputError(f"{places[-1]}: {type(error).__name__}: {error}")


def capture_model(model: str, recipe: Recipe) -> dict[str, Any]:
    library("torch")
    from ._capture.libraries import flash_attn, patches
    from ._zoo.lookup import find

    try:
        with patches.Patches() as while_importing:
            flash_attn.stand_in_if_missing(while_importing)
            subject = find(model, recipe)
        document = capture_document(subject.make_step, subject.name)
    except (Exception, SystemExit) as error:
        raise _failure(model, error) from None
    document["provenance"] |= {"model": model} | subject.provenance
    return document


def tell(level: str, message: str) -> None:
    """As the command does. It goes past `sys.stderr`, which a script may have replaced."""
    text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message)
    lines = f"wavecast: {level}: {text}".replace("\n", "\n  ")
    print(lines, file=sys.__stderr__, flush=True)


def exit_status(error: WavecastError) -> int:
    return BAD_INPUT if isinstance(error, InputError) else MACHINE_LACKS


def main() -> int:
    # Whatever the model's code prints, from Python or from C, must stay out of the result.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as result:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            json.dump(capture_model(*parse(sys.argv[1:])), result)
        except WavecastError as error:
            tell("error", str(error))
            return exit_status(error)
        except Exception:
            traceback.print_exc()
            return OUR_BUG
        finally:
            gc.freeze()  # Searching torch's objects for garbage would delay the exit.
    return 0


if __name__ == "__main__":
    sys.exit(main())
