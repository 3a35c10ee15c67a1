"""Changes to libraries that last as long as a capture, whenever those are imported."""

from __future__ import annotations

import contextlib
import importlib.machinery
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any
from unittest import mock

Change = Callable[[ModuleType], object]


class Patches(contextlib.ExitStack):
    """Also the finder of `sys.meta_path` that sees the imports."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: dict[str, list[Change]] = {}

    def __enter__(self) -> Patches:
        sys.meta_path.insert(0, self)
        self.callback(sys.meta_path.remove, self)
        self.callback(self._waiting.clear)
        return self

    def replace(self, owner: object, name: str, value: object) -> None:
        """Does nothing if this release of the library has no such attribute."""
        if hasattr(owner, name):
            self.enter_context(mock.patch.object(owner, name, value))

    def on_import(self, name: str, change: Change) -> None:
        if name in sys.modules:
            change(sys.modules[name])
        else:
            self._waiting.setdefault(name, []).append(change)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = name in self._waiting and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_change(module: ModuleType) -> None:
            execute(module)
            for change in self._waiting.pop(name, ()):
                change(module)

        loader.exec_module = execute_and_change
        return spec
