"""Switches experiment trackers off by their own settings, to keep made-up losses from them."""

from __future__ import annotations

import os
from types import ModuleType

from ..._capture.libraries.patches import Patches


def switch_trackers_off(scratch: str, patches: Patches) -> None:
    os.environ.update(
        WANDB_MODE="disabled",
        SWANLAB_MODE="disabled",
        NEPTUNE_MODE="debug",
        COMET_START_ONLINE="0",
        COMET_MODE="OFFLINE",
        COMET_OFFLINE_DIRECTORY=scratch,
        CLEARML_OFFLINE_MODE="1",
        CLEARML_CACHE_DIR=scratch,
        MLFLOW_TRACKING_URI=f"sqlite:///{scratch}/mlflow.db",
        TRACKIO_DIR=scratch,
        HF_HUB_DISABLE_TELEMETRY="1",
    )

    # A script's own arguments would override the environment.
    def adapt_wandb(module: ModuleType) -> None:
        real = module.init
        patches.replace(module, "init", lambda *a, **k: real(*a, **{**k, "mode": "disabled"}))
        patches.replace(module, "login", lambda *_, **__: True)

    patches.on_import("wandb", adapt_wandb)
    patches.on_import(
        "mlflow", lambda m: patches.replace(m, "set_tracking_uri", lambda *_, **__: None)
    )
