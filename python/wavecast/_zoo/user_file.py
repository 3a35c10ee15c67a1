"""A user's own step: file.py:function."""

import inspect
import sys
from pathlib import Path
from types import ModuleType

from .._errors import InputError
from .recipe import Recipe
from .training import Subject


def subject(path: Path, function: str, recipe: Recipe) -> Subject:
    """The file runs as an import would, so its `if __name__ == "__main__"` block does not."""
    recipe.refuse("a step of your own", *(field for field in vars(recipe) if field != "batch"))
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    sys.path.insert(0, str(path.resolve().parent))
    sys.argv[:] = [str(path)]
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    sys.modules.setdefault(path.stem, module)  # Libraries look there for the file of a class.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    make_step = getattr(module, function, None)
    if not callable(make_step):
        raise InputError(
            f"{path}: has no function '{function}'. Name one that builds the model, optimizer and "
            "batch, and returns a function that runs one step."
        )
    options = {} if recipe.batch is None else {"batch": recipe.batch}
    try:
        inspect.signature(make_step).bind(**options)
    except TypeError as error:
        raise InputError(
            f"{path}: cannot call {function}: {error}. Its one argument is `batch`, from --batch."
        ) from error
    provenance = {key: str(value) for key, value in options.items()}
    return Subject(path.stem, lambda: make_step(**options), provenance)
