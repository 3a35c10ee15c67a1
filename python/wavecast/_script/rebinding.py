"""Replaces functions and classes under every name that modules have imported them by."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

# Python's own imports use these, and so do the replacements for `os` and `open`.
_LEFT_ALONE = ("posix", "_io")


def rebind(replacements: dict[Any, Any]) -> None:
    by_id = {id(original): replacement for original, replacement in replacements.items()}
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType) and name not in _LEFT_ALONE:
            names = object.__getattribute__(module, "__dict__")  # A lazy module stays unloaded.
            if not by_id.keys().isdisjoint(map(id, list(names.values()))):
                names.update({k: by_id[id(v)] for k, v in list(names.items()) if id(v) in by_id})
