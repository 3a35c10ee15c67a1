"""Guards what libraries write from C or Rust, and skips their savers and uploads.

A saver would fail on tensors without data, and also rotates older checkpoints away.
"""

from __future__ import annotations

import concurrent.futures
import functools
import inspect
import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from ..._capture.libraries.patches import Patches
from ..rebinding import rebind
from .overlay import Overlay

_HUB_CHANGES = r"(upload|preupload|create|delete|update|move|merge|duplicate|super_squash|sync)_\w+"

# By module: the class, or "" for the module itself, and a pattern for the functions to skip.
_SKIPPED = {
    "accelerate.accelerator": ("Accelerator", "save_state|save_model"),
    "boto3.s3.inject": ("", r"(bucket_|object_)?(upload_file|upload_fileobj|copy)"),
    "diffusers.models.modeling_utils": ("ModelMixin", "save_pretrained"),
    "diffusers.pipelines.pipeline_utils": ("DiffusionPipeline", "save_pretrained"),
    "diffusers.utils.hub_utils": ("PushToHubMixin", "push_to_hub"),
    "google.cloud.storage.blob": ("Blob", r"upload_from_\w+|delete"),
    "huggingface_hub.hf_api": ("HfApi", _HUB_CHANGES),
    "huggingface_hub.hub_mixin": ("ModelHubMixin", "save_pretrained|push_to_hub"),
    "lightning.fabric.fabric": ("Fabric", "save"),
    "lightning.pytorch.trainer.trainer": ("Trainer", "save_checkpoint"),
    "lightning_fabric.fabric": ("Fabric", "save"),
    "peft.peft_model": ("PeftModel", "save_pretrained"),
    "pytorch_lightning.trainer.trainer": ("Trainer", "save_checkpoint"),
    "safetensors.torch": ("", "save_file|save_model"),
    "torch.distributed.checkpoint.state_dict_saver": ("", "save|async_save|save_state_dict"),
    "torch.export": ("", "save"),
    "torch.jit._script": ("RecursiveScriptModule", "save"),
    "torch.jit._serialization": ("", "save"),
    "torch.onnx": ("", "export"),
    "transformers.modeling_utils": ("PreTrainedModel", "save_pretrained"),
    "transformers.trainer": (
        "Trainer",
        "save_model|save_state|_save_checkpoint|init_hf_repo|push_to_hub|create_model_card",
    ),
    "transformers.utils.hub": ("PushToHubMixin", "push_to_hub"),
    "trl.trainer.base_trainer": ("_BaseTrainer", "create_model_card"),
}

# What the savers call the file, or the folder, that they write.
_FILES = ("filename", "filepath", "f", "path")
_FOLDERS = ("save_directory", "output_dir", "checkpoint_id")

# Native writers that take a path: the class or "", the function, and the path's position and name.
_WRITERS = {
    "safetensors": ("", "serialize_file", 1, "filename"),
    "tokenizers": ("Tokenizer", "save", 1, "path"),
}


class _Undone(str):
    """The result of what was skipped. It passes for a path, a repository or a future."""

    repo_id = url = commit_url = oid = "not/saved"

    def __getattr__(self, name: str) -> Any:
        future: concurrent.futures.Future[None] = concurrent.futures.Future()
        future.set_result(None)
        return getattr(future, name)


def _skipping(overlay: Overlay, real: Any) -> Any:
    @functools.wraps(real)
    def skip(*args: Any, **kwargs: Any) -> _Undone:
        given = inspect.signature(real).bind_partial(*args, **kwargs).arguments
        paths = {key: value for key, value in given.items() if _is_local(value)}
        for key in paths.keys() & {*_FILES, *_FOLDERS}:
            path = Path(paths[key], "model") if key in _FOLDERS else Path(paths[key])
            path.parent.mkdir(parents=True, exist_ok=True)
            overlay.leave_placeholder(path)
            return _Undone(paths[key])
        overlay.skip(real.__qualname__)
        return _Undone()

    return skip


def _is_local(path: Any) -> bool:
    return isinstance(path, (str, os.PathLike)) and "://" not in str(path)


def _skip(overlay: Overlay, owner_name: str, pattern: str, module: ModuleType) -> None:
    owner = getattr(module, owner_name, None) if owner_name else module
    names = [name for name in vars(owner or object) if re.fullmatch(pattern, name)]
    replacements = {}
    for name in filter(lambda name: callable(getattr(owner, name)), names):
        skip = _skipping(overlay, getattr(owner, name))
        # huggingface_hub's functions are the methods of one instance.
        if exported := vars(module).get(name):
            instance = getattr(exported, "__self__", None)
            replacements[exported] = skip if instance is None else skip.__get__(instance)
        setattr(owner, name, skip)
    if replacements:
        rebind(replacements)


def _with_path(real: Any, position: int, name: str, change: Callable[[Any], Any]) -> Any:
    @functools.wraps(real)
    def function(*args: Any, **kwargs: Any) -> Any:
        if len(args) > position and _is_local(args[position]):
            args = (*args[:position], change(args[position]), *args[position + 1 :])
        elif _is_local(kwargs.get(name)):
            kwargs[name] = change(kwargs[name])
        return real(*args, **kwargs)

    return function


def _divert(overlay: Overlay, writer: tuple[str, str, int, str], module: ModuleType) -> None:
    owner_name, function, position, name = writer
    owner = getattr(module, owner_name) if owner_name else module
    real = getattr(owner, function)
    diverted = _with_path(real, position, name, overlay.for_writing)
    setattr(owner, function, diverted)
    rebind({real: diverted})


def _guard_torch(overlay: Overlay) -> None:
    """A saved file can be loaded again. In a capture, it has the tensors' shapes and no data."""
    real_save = torch.serialization.save

    def save(*args: Any, **kwargs: Any) -> None:
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            _with_path(real_save, 1, "f", overlay.for_weights)(*args, **kwargs)

    load = _with_path(torch.load, 0, "f", overlay.for_reading)
    rebind({real_save: save, torch.save: save, torch.load: load})


def _guard_hdf5(overlay: Overlay, module: ModuleType) -> None:
    real = module.File.__init__

    def open_file(file: Any, name: Any, mode: str = "r", *args: Any, **kwargs: Any) -> None:
        if _is_local(name) and mode == "r":
            name = overlay.for_reading(name)
        elif _is_local(name):
            name = overlay.for_writing(name, keep=mode != "w")
        real(file, name, mode, *args, **kwargs)

    module.File.__init__ = open_file


def _guard_memmap(overlay: Overlay, module: ModuleType) -> None:
    """Its default mode may write, for which the overlay would copy a whole data set."""
    real = module.memmap.__new__

    def new(
        cls: Any, filename: Any, dtype: Any = "uint8", mode: str = "r+", *a: Any, **k: Any
    ) -> Any:
        if mode == "r+" and _is_local(filename):
            mode = mode if overlay.may_change(overlay.for_reading(filename)) else "c"
        return real(cls, filename, dtype, mode, *a, **k)

    module.memmap.__new__ = staticmethod(new)


def _guard_fsspec(overlay: Overlay, module: ModuleType) -> None:
    """Its file systems, such as S3's, are classes that are imported when they are first used."""

    def guard_class(cls: Any) -> None:
        protocols = {cls.protocol} if isinstance(cls.protocol, str) else set(cls.protocol)
        if protocols & {"file", "abstract", "memory", "zip"}:
            return
        real_open = cls.open

        def open_file(system: Any, path: str, mode: str = "rb", *args: Any, **kwargs: Any) -> Any:
            if "r" in mode:
                return real_open(system, path, mode, *args, **kwargs)
            overlay.skip(f"writing {path}")
            return io.BytesIO() if "b" in mode else io.StringIO()

        cls.open = open_file
        for name in ("put", "put_file", "pipe", "pipe_file", "rm", "rm_file", "mv", "copy"):
            setattr(cls, name, lambda *_, name=name, **__: overlay.skip(f"{cls.__name__}.{name}"))

    create = type(module.AbstractFileSystem).__call__
    guarded = set()

    def call(cls: Any, *args: Any, **kwargs: Any) -> Any:
        if cls not in guarded:
            guarded.add(cls)
            guard_class(cls)
        return create(cls, *args, **kwargs)

    type(module.AbstractFileSystem).__call__ = call


def _guard_maps(overlay: Overlay, module: ModuleType) -> None:
    """What `Dataset.map` caches is made up if a model computed it, as it may for embeddings."""
    real_map = module.Dataset.map

    @functools.wraps(real_map)
    def map_rows(dataset: Any, *args: Any, **kwargs: Any) -> Any:
        calls: list[None] = []
        with torch.nn.modules.module.register_module_forward_pre_hook(
            lambda *_: calls.append(None)
        ):
            result = real_map(dataset, *args, **kwargs)
        for file in result.cache_files if calls else ():
            if file not in dataset.cache_files:
                overlay.remove_afterwards(file["filename"])
        return result

    module.Dataset.map = map_rows


def guard_libraries(overlay: Overlay, patches: Patches) -> None:
    _guard_torch(overlay)
    for name, (owner, pattern) in _SKIPPED.items():
        patches.on_import(name, functools.partial(_skip, overlay, owner, pattern))
    for name, writer in _WRITERS.items():
        patches.on_import(name, functools.partial(_divert, overlay, writer))
    patches.on_import("h5py", functools.partial(_guard_hdf5, overlay))
    patches.on_import("numpy", functools.partial(_guard_memmap, overlay))
    patches.on_import("fsspec.spec", functools.partial(_guard_fsspec, overlay))
    patches.on_import("datasets.arrow_dataset", functools.partial(_guard_maps, overlay))
