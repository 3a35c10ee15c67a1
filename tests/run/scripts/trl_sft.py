"""TRL's supervised fine-tuning, from text."""

import torch
from datasets import Dataset
from models import llama_config
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast
from trl import SFTConfig, SFTTrainer

words = Tokenizer(models.WordLevel({"<pad>": 0, "<unk>": 1, "<eos>": 2, "word": 3}, "<unk>"))
words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<eos>")
trainer = SFTTrainer(
    AutoModelForCausalLM.from_config(llama_config(), dtype=torch.bfloat16),
    SFTConfig("out", per_device_train_batch_size=8, max_length=1024, save_steps=1),
    train_dataset=Dataset.from_dict({"text": ["word " * 1100] * 64}),
    processing_class=tokenizer,
)
trainer.train()
trainer.save_model()
