"""Keeps a script from writing, replacing, deleting or publishing a checkpoint.

overlay    decides which changes to files happen, and keeps the others in a scratch folder
files      sends Python's file functions through it
libraries  does the same for those that write from C or Rust, and skips savers and uploads
programs   skips other programs that would delete, copy or upload
trackers   switches experiment trackers off
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from typing import NoReturn

from torch.nn.modules.module import register_module_parameter_registration_hook

from ..._capture.libraries.patches import Patches
from ..._errors import WavecastError
from ..ending import note
from .files import guard_files
from .libraries import guard_libraries
from .overlay import Overlay
from .programs import guard_programs
from .trackers import switch_trackers_off

MOST_NAMED = 5


def guard(patches: Patches, refuse: Callable[[WavecastError], NoReturn]) -> Callable[[], None]:
    """Returns what cleans up, and tells the user what was skipped."""
    overlay = Overlay(tempfile.mkdtemp(prefix="wavecast-"))
    tempfile.tempdir = os.environ["TMPDIR"] = overlay.scratch
    register_module_parameter_registration_hook(lambda *_: overlay.note_model())
    guard_files(overlay)
    guard_libraries(overlay, patches)
    guard_programs(overlay, refuse)
    switch_trackers_off(overlay.scratch, patches)

    def clean_up() -> None:
        overlay.close()
        if skipped := list(overlay.skipped):
            more = f", and {len(skipped) - MOST_NAMED} more" if skipped[MOST_NAMED:] else ""
            note(f"left undone: {', '.join(skipped[:MOST_NAMED])}{more}.")

    return clean_up
