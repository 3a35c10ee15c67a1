"""What transformers needs to load a quantised model, and to use flash-attn without having it."""

from __future__ import annotations

import os
from types import ModuleType
from typing import Any
from unittest import mock

from ..recorder import Recorder
from .flash_attn import flash_attn_func, flash_attn_varlen_func
from .patches import Patches


def adapt(_: Recorder, patches: Patches) -> None:
    def adapt_flash(module: ModuleType) -> None:
        real_imports = module._lazy_imports

        def imports(implementation: str | None, *args: Any, **kwargs: Any) -> Any:
            if implementation != "flash_attention_2":
                return real_imports(implementation, *args, **kwargs)
            functions = flash_attn_func, flash_attn_varlen_func, None
            return *functions, module._pad_input, module._unpad_input

        patches.replace(module, "_lazy_imports", imports)
        patches.replace(module, "_loaded_implementation", None)  # So it loads again afterwards.
        patches.callback(setattr, module, "_loaded_implementation", None)
        checks = getattr(module, "FLASH_ATTENTION_COMPATIBILITY_MATRIX", {}).get(2, {})
        patches.enter_context(mock.patch.dict(checks, general_availability_check=lambda **_: True))

    patches.on_import("transformers.modeling_flash_attention_utils", adapt_flash)
    # Its threads would load weights outside the capture.
    patches.enter_context(mock.patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1"))
