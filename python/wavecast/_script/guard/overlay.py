"""Decides which of a script's changes to files happen.

A checkpoint cannot be told by its name, so nothing that was there before is changed. And once the
script has a model, no new binary file appears. The script still sees what it did: such a file is
written to its twin in a scratch folder, and one that it deletes is hidden from it.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any

# These keep downloads and prepared data in caches, which they also read from C and Rust.
_CACHING = (
    "datasets.",
    "diffusers.utils.dynamic_modules_utils",
    "filelock",
    "huggingface_hub._snapshot_download",
    "huggingface_hub.file_download",
    "torch._inductor",
    "torch.hub",
    "torch.utils.cpp_extension",
    "torchvision.datasets",
    "transformers.dynamic_module_utils",
    "triton",
)
_SAVING = ("save_pretrained", "save_config", "save_lora_")


def _library_is_caching() -> bool:
    """A script's own package may be called `datasets` too."""
    return any(
        frame.f_globals.get("__name__", "").startswith(_CACHING)
        for frame, _ in traceback.walk_stack(sys._getframe())
        if "-packages" in frame.f_code.co_filename and frame.f_code.co_name != "<module>"
    )


def _library_is_saving() -> bool:
    """A tokenizer's or an adapter's text files are part of a checkpoint too."""
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_name.startswith(_SAVING) for frame, _ in frames)


def _entry(path: Any) -> str:
    """The absolute name of a folder's entry, which may itself be a link."""
    folder, name = os.path.split(os.fsdecode(path).rstrip(os.sep) or os.sep)
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


class Overlay:
    def __init__(self, scratch: str) -> None:
        self.scratch = os.path.realpath(scratch)
        self.has_model = False
        self.skipped: dict[str, None] = {}  # In words, in order.
        self._twins = os.path.join(self.scratch, "overlay")
        self._made: dict[str, bool] = {}  # The script's real files, and if it had a model by then.
        self._made_up: list[str] = []
        self._hidden: set[str] = set()
        self._names: set[str] = set()  # Of what is hidden or has a twin, to pass others quickly.
        self._thread = threading.local()

    @property
    def is_acting(self) -> bool:
        """Then this thread's file functions are the real ones."""
        return getattr(self._thread, "acting", False)

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        outer, self._thread.acting = self.is_acting, True
        try:
            yield
        finally:
            self._thread.acting = outer

    def note_model(self) -> None:
        self.has_model = True

    def skip(self, what: str) -> None:
        self.skipped[what] = None

    def remove_afterwards(self, path: str) -> None:
        self._made_up.append(path)

    def may_change(self, path: Any) -> bool:
        """Whether the real entry is the script's own, or no file at all."""
        with self.acting():
            entry = _entry(path)
            return self._is_free(entry) or not os.path.lexists(entry) or _library_is_caching()

    def for_reading(self, path: Any) -> Any:
        if not self._names or os.path.basename(os.fsdecode(path).rstrip("/")) not in self._names:
            return path
        with self.acting():
            entry = _entry(path)
            diverted = entry in self._hidden or os.path.isfile(self._twin(entry))
            return self._twin(entry) if diverted else path

    def for_writing(self, path: Any, binary: bool = True, keep: bool = False) -> Any:
        """`keep` is for a mode that keeps the contents, as appending does."""
        with self.acting():
            entry = os.path.realpath(os.fsdecode(path))
            if os.path.isfile(self._twin(entry)):
                return self._twin(entry)
            if os.path.exists(entry) and not os.path.isfile(entry):
                return path  # A device or a pipe.
            if not os.path.isdir(os.path.dirname(entry)) or self._is_free(os.fsdecode(path), True):
                return path
            if _library_is_caching():
                return path
            is_ours = entry in self._made or not os.path.lexists(entry)
            if is_ours and not (self.has_model and (binary or _library_is_saving())):
                self._made.setdefault(entry, self.has_model)
                return path
            return self._divert(entry, keep)

    def for_weights(self, path: Any) -> str:
        """Never a real file, even before there is a model."""
        with self.acting():
            entry = os.path.realpath(os.fsdecode(path))
            return entry if entry.startswith(self.scratch + os.sep) else self._divert(entry, False)

    def make_folder(self, path: Any, *args: Any, **kwargs: Any) -> None:
        with self.acting():
            entry = _entry(path)
            if entry in self._hidden and os.path.isdir(entry):
                self._hidden.remove(entry)
                for name in os.listdir(entry):
                    self._hide(os.path.join(entry, name))
                return
            os.mkdir(path, *args, **kwargs)
            if not _library_is_caching():
                self._made[entry] = self.has_model

    def remove(self, path: Any, really: Any) -> None:
        """A file or a whole folder. `really` removes it if it may go."""
        with self.acting():
            entry = _entry(path)
            had_twin = self._drop_twin(entry)
            if had_twin and not os.path.lexists(entry):
                return
            if self.may_change(entry) and not self._holds_others(entry):
                really()
                self._forget(entry)
            else:
                self.skip(f"deleting {self._shown(entry)}")
                self._hide(entry)

    def rename(self, source: Any, target: Any) -> None:
        with self.acting():
            old, new = _entry(source), _entry(target)
            if os.path.isfile(self._twin(old)):
                shutil.move(self._twin(old), self.for_weights(new))
                self._hide(old)
            elif not self.may_change(old) or self._holds_others(old):
                self.skip(f"moving {self._shown(old)}")
                self._hide(old)
                if not os.path.lexists(new) and not os.path.isdir(old):
                    self.leave_placeholder(new)
            elif os.path.isdir(old) and not self.may_change(new):
                self.skip(f"replacing {self._shown(new)}")
                self.remove(old, lambda: shutil.rmtree(old))
            elif self._stays_real(old, new):
                os.replace(old, new)
                self._follow(old, new)
            else:
                shutil.move(old, self._divert(new, False))

    def link(self, target: Any, really: Any) -> None:
        """Once there is a model, a new link would name the latest checkpoint."""
        with self.acting():
            entry = _entry(target)
            is_harmless = not (self.has_model or os.path.lexists(entry))
            if is_harmless or self._is_free(entry) or _library_is_caching():
                really()
            else:
                self.leave_placeholder(entry)

    def leave_placeholder(self, path: Any) -> None:
        """For a file that was not written, which the script may go on to move or copy."""
        with self.acting():
            entry = _entry(path)
            is_scratch = entry.startswith(self.scratch + os.sep)
            open(entry if is_scratch else self._divert(entry, False), "wb").close()

    def listed(self, folder: Any, real: list[os.DirEntry[Any]]) -> list[os.DirEntry[Any]]:
        if not self._names or not isinstance(folder, (str, os.PathLike)):
            return real
        with self.acting():
            home = os.path.realpath(folder)
            twin = self._twin(home)
            twins = [e for e in os.scandir(twin) if e.is_file()] if os.path.isdir(twin) else []
            names = {each.name for each in twins}
            shown = (e for e in real if os.path.join(home, e.name) not in self._hidden)
            return [each for each in shown if each.name not in names] + twins

    def close(self) -> None:
        """A new folder that lacks some of its files would pass for a whole one, so it goes."""
        with self.acting():
            partial = tuple(
                entry + os.sep
                for entry in self._made
                if os.path.isdir(twin := self._twin(entry))
                and any(each.is_file() for each in os.scandir(twin))
            )
            for entry in self._made_up:
                with contextlib.suppress(OSError):
                    os.remove(entry)
            for entry in sorted(self._made, reverse=True):
                with contextlib.suppress(OSError):
                    if os.path.isdir(entry):
                        if self._made[entry] or (entry + os.sep).startswith(partial):
                            os.rmdir(entry)
                    elif entry.startswith(partial):
                        os.remove(entry)
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _twin(self, entry: str) -> str:
        return self._twins + entry

    def _is_free(self, path: str, to_write: bool = False) -> bool:
        entry = os.path.realpath(path) if to_write else path
        is_system = path.startswith(("/dev/std", "/dev/fd/", "/proc/"))
        is_bytecode = ".pyc" in os.path.basename(entry)
        is_scratch = entry.startswith(self.scratch + os.sep)
        return is_system or is_bytecode or is_scratch or (entry in self._made and not to_write)

    def _holds_others(self, entry: str) -> bool:
        """Another process may have written into a folder that the script made."""
        if entry not in self._made or not os.path.isdir(entry):
            return False
        return any(
            os.path.join(folder, name) not in self._made
            for folder, _, names in os.walk(entry)
            for name in names
        )

    def _stays_real(self, old: str, new: str) -> bool:
        if self.may_change(new) and (os.path.isdir(old) or not os.path.lexists(old)):
            return True
        if self._is_free(new) or _library_is_caching():
            return True
        from_scratch = old.startswith(self.scratch + os.sep)  # Where anything may be written.
        return not os.path.lexists(new) and not (from_scratch and self.has_model)

    def _divert(self, entry: str, keep: bool) -> str:
        twin = self._twin(entry)
        os.makedirs(os.path.dirname(twin), exist_ok=True)
        if os.path.isfile(entry) and entry not in self._hidden:
            shutil.copyfile(entry if keep else os.devnull, twin)
        self._names.add(os.path.basename(entry))
        self.skip(f"writing {self._shown(entry)}")
        return twin

    def _hide(self, entry: str) -> None:
        if os.path.lexists(entry):
            self._hidden.add(entry)
            self._names.add(os.path.basename(entry))

    def _drop_twin(self, entry: str) -> bool:
        twin = self._twin(entry)
        if os.path.isfile(twin):
            os.remove(twin)
            return True
        shutil.rmtree(twin, ignore_errors=True)
        return False

    def _forget(self, entry: str) -> dict[str, bool]:
        inside = [each for each in self._made if (each + os.sep).startswith(entry + os.sep)]
        return {each: self._made.pop(each) for each in inside}

    def _follow(self, old: str, new: str) -> None:
        moved = self._forget(old)
        self._made |= {new + each.removeprefix(old): late for each, late in moved.items()}
        self._drop_twin(new)
        if os.path.isdir(self._twin(old)):
            os.renames(self._twin(old), self._twin(new))

    @staticmethod
    def _shown(entry: str) -> str:
        return entry.removeprefix(os.getcwd() + os.sep)
