"""Accelerate, configured by Hydra."""

import hydra
import torch
from accelerate import Accelerator
from accelerate.utils import ProjectConfiguration, set_seed
from models import Gpt
from torch.utils.data import DataLoader, TensorDataset


@hydra.main(config_path="conf", config_name="accelerated", version_base=None)
def main(config):
    set_seed(0)
    accelerator = Accelerator(
        mixed_precision="bf16",
        gradient_accumulation_steps=config.passes,
        project_config=ProjectConfiguration(
            config.output, automatic_checkpoint_naming=True, total_limit=1
        ),
    )
    tokens = torch.randint(32000, (1024, 1024))
    loader = DataLoader(TensorDataset(tokens, tokens), config.batch, shuffle=True)
    model = Gpt()
    optimizer = torch.optim.AdamW(model.parameters())
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    for x, y in loader:
        with accelerator.accumulate(model):
            loss = model(x, y)
            accelerator.backward(loss)
            if accelerator.sync_gradients:
                accelerator.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        if accelerator.sync_gradients:
            accelerator.print(accelerator.gather(loss).mean().item())
            accelerator.save_state()
            accelerator.save_model(model, config.output)


if __name__ == "__main__":
    main()
