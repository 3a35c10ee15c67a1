"""Replaces functions and classes in every module that has imported them."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

# Python's own imports use these, and so do the replacements for `os` and `open`.
_LEFT_ALONE = ("posix", "_io")


def rebind(replacements: dict[Any, Any], aliases: bool = False) -> None:
    """`aliases` also finds those imported under another name, which takes ten times as long."""
    by_id = {id(original): replacement for original, replacement in replacements.items()}
    own_names = {original.__name__ for original in replacements}
    for module_name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType) and module_name not in _LEFT_ALONE:
            names = object.__getattribute__(module, "__dict__")  # A lazy module stays unloaded.
            for name in list(names) if aliases else names.keys() & own_names:
                if id(names[name]) in by_id:
                    names[name] = by_id[id(names[name])]
