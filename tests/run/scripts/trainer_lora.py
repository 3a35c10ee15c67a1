"""Hugging Face's Trainer with LoRA. It saves, rotates and pushes after every update."""

import torch
from datasets import Dataset
from models import llama_config
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

model = AutoModelForCausalLM.from_config(llama_config(), dtype=torch.bfloat16)
model = get_peft_model(model, LoraConfig(r=16, target_modules="all-linear", task_type="CAUSAL_LM"))
rows = [list(range(2048))] * 256
arguments = TrainingArguments(
    "out",
    per_device_train_batch_size=4,
    gradient_accumulation_steps=2,
    bf16=True,
    logging_steps=1,
    save_steps=1,
    save_total_limit=1,
    push_to_hub=True,
    dataloader_num_workers=2,
)
trainer = Trainer(
    model, arguments, train_dataset=Dataset.from_dict({"input_ids": rows, "labels": rows})
)
try:
    trainer.train()
finally:
    trainer.save_model()
    model.push_to_hub("nobody/adapter")
