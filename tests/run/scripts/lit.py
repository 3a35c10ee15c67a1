"""Lightning, with a checkpoint after every update. Its argument is the number of updates."""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from models import Gpt
from torch.utils.data import DataLoader, TensorDataset


class Language(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.gpt = Gpt()

    def training_step(self, batch, _):
        loss = self.gpt(*batch)
        self.log("loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch, _):
        self.log("validation", self.gpt(*batch), sync_dist=True)

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters())
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1)]


tokens = torch.randint(32000, (1024, 1024))
loader = DataLoader(TensorDataset(tokens, tokens), 8, num_workers=2)
trainer = lightning.Trainer(
    default_root_dir="out",
    max_steps=int(sys.argv[1]),
    precision="bf16-mixed",
    accumulate_grad_batches=2,
    gradient_clip_val=1.0,
    callbacks=[ModelCheckpoint("out", every_n_train_steps=1, save_last=True)],
)
trainer.fit(Language(), loader, loader)
trainer.save_checkpoint("out/checkpoint.pt")
