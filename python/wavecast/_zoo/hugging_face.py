"""Language and image models of transformers, built from a configuration with random weights."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from .._errors import InputError
from . import vision
from .recipe import Recipe, library
from .training import Subject, Task, place, trained

BATCH = 8
SEQ_LEN = 1024

# Without a hint in the configuration, a model gets the first of these heads that it has.
HEADS = {
    "AutoModelForSeq2SeqLM": "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING",
    "AutoModelForMaskedLM": "MODEL_FOR_MASKED_LM_MAPPING",
    "AutoModelForCausalLM": "MODEL_FOR_CAUSAL_LM_MAPPING",
    "AutoModelForImageClassification": "MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING",
}

# Published architectures whose config.json the Hub keeps behind a licence.
PRESETS = {
    "llama-3.2-1b": {
        "model_type": "llama",
        "vocab_size": 128256,
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 16,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "max_position_embeddings": 131072,
        "tie_word_embeddings": True,
    },
}


def model_types() -> list[str]:
    return [*library("transformers").CONFIG_MAPPING.keys(), *PRESETS]


def read_config(name: str) -> Any:
    """A model type's defaults, or a config.json from the disk or the Hub."""
    auto = library("transformers").AutoConfig
    if name in model_types() and not Path(name, "config.json").exists():
        return auto.for_model(**PRESETS.get(name, {"model_type": name}))
    if name.endswith(".json") and not Path(name).is_file():
        raise InputError(f"{name}: no such file.")
    try:
        return auto.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # The Hub, the JSON and each model's checks have their own types.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name}: transformers reads no configuration from it: {reason}\n"
            "Name a config.json, a model type such as hf:gpt2, or a model on the Hub."
        ) from error


def _head(config: Any, name: str) -> str:
    transformers = library("transformers")
    mappings = {head: getattr(transformers, mapping) for head, mapping in HEADS.items()}
    classes = {head: m[type(config)] for head, m in mappings.items() if type(config) in m}
    if not classes:
        raise InputError(
            f"{name}: is neither a language model nor an image classifier. "
            "Write its step in a file, and capture file.py:function."
        )
    hints = config.architectures or []
    hinted = [head for head, model in classes.items() if getattr(model, "__name__", "") in hints]
    return (hinted or list(classes))[0]


def build(head: str, config: Any, recipe: Recipe) -> torch.nn.Module:
    config.use_cache = False  # Training has no use for the cache that generation keeps.
    model = getattr(library("transformers"), head).from_config(config, trust_remote_code=False)
    if recipe.checkpointing:
        if not model.supports_gradient_checkpointing:
            raise InputError(f"{config.model_type} has no --checkpointing. Leave it out.")
        # transformers 5 renames this method.
        enable = getattr(model, "activation_checkpointing_enable", None)
        (enable or model.gradient_checkpointing_enable)({"use_reentrant": False})
    return place(model, recipe)


def _language_model(name: str, head: str, config: Any, recipe: Recipe) -> Subject:
    recipe.refuse("a language model", "size", "channels_last")
    limit = getattr(config, "max_position_embeddings", None)
    batch, seq_len = recipe.batch or BATCH, recipe.seq_len or min(SEQ_LEN, limit or SEQ_LEN)
    if limit and seq_len > limit:
        raise InputError(f"{name} has {limit} positions. Give a --seq-len of at most that.")
    if config.is_encoder_decoder and getattr(config, "decoder_start_token_id", None) is None:
        config.decoder_start_token_id = 0

    def make_task() -> Task:
        model = build(head, config, recipe)
        tokens = torch.zeros((batch, seq_len), dtype=torch.long, device="cuda")
        return Task(model, lambda: model(input_ids=tokens, labels=tokens).loss)

    return trained(
        name, make_task, recipe, batch=batch, seq_len=seq_len, tokens_per_step=batch * seq_len
    )


def _image_model(name: str, head: str, config: Any, recipe: Recipe) -> Subject:
    recipe.refuse("an image model", "seq_len")
    native = getattr(config, "image_size", None)
    config.image_size = recipe.size or (native if isinstance(native, int) else vision.SIZE)
    full = replace(recipe, batch=recipe.batch or vision.BATCH, size=config.image_size)

    def make_task() -> Task:
        model = build(head, config, full)
        batch = vision.images(full, getattr(config, "num_channels", 3))
        target = vision.labels(batch)
        return Task(model, lambda: model(pixel_values=batch, labels=target).loss)

    return trained(name, make_task, full, batch=full.batch, size=full.size)


def configured(name: str, config: Any, recipe: Recipe) -> Subject:
    head = _head(config, name)
    make = _image_model if head == "AutoModelForImageClassification" else _language_model
    return make(name, head, config, recipe)


def _folder_model(folder: Path) -> str:
    """The Hub's cache keeps a model in models--OWNER--NAME/snapshots/COMMIT."""
    cached = [part for part in folder.parts if part.startswith("models--")]
    return cached[0].rpartition("--")[2] if cached else folder.name.strip(".") and folder.name


def model_name(name: str) -> str:
    """As `wavecast predict` names a description of the same file."""
    file = Path(name) if name.endswith(".json") else Path(name, "config.json")
    if not file.is_file():
        return Path(name).name
    if not file.name.startswith("config."):
        return file.stem
    config = json.loads(file.read_bytes())
    stated = _folder_model(Path(str(config.get("_name_or_path") or "")))
    folder = file.parent.resolve()
    if stated and "/models--" not in str(folder):
        return stated
    return _folder_model(folder) or str(config["model_type"])


def subject(name: str, recipe: Recipe) -> Subject:
    config = read_config(name)
    return configured(model_name(name), config, recipe)
