"""Plays torchrun and the other ranks, and learns how the script spreads its model over them.

The step that is recorded is one GPU's, without communication. A prediction adds that.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import torch

from ..._capture.libraries.patches import Patches
from .collectives import pretend_collectives
from .data_parallel import pretend_data_parallel
from .group import pretend_group
from .ranks import Ranks
from .sharding import pretend_sharding

__all__ = ["Ranks", "pretend_ranks"]


def pretend_ranks(
    ranks: Ranks,
    patches: Patches,
    unrecorded: Callable[[], contextlib.AbstractContextManager[object]],
) -> None:
    if torch.distributed.is_available():
        pretend_group(ranks)
        pretend_collectives(ranks, patches, unrecorded)
        pretend_data_parallel(ranks, patches)
        pretend_sharding(ranks, patches)
