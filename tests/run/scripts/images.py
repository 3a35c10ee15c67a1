"""An ImageNet loop: workers, DataParallel, loss scaling, an average of the weights, validation."""

import argparse
import atexit
import copy
import shutil
from pathlib import Path

import torch
import torch.nn.functional as F
from models import convnet
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm


class Images(Dataset):
    def __len__(self):
        return 200

    def __getitem__(self, index):
        return torch.rand(3, 64, 64), index % 10


def validate(model, loader):
    model.eval()
    with torch.no_grad():
        right = sum((model(x.cuda()).argmax(1) == y.cuda()).sum().item() for x, y in loader)
    model.train()
    return right / len(loader.dataset)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--output", type=Path, default=Path("out"))
    args = parser.parse_args()
    loader = DataLoader(
        Images(), args.batch, shuffle=True, num_workers=4, pin_memory=True, persistent_workers=True
    )
    model = torch.nn.DataParallel(convnet()).cuda()
    average = copy.deepcopy(model.module)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 1000)
    scaler = torch.amp.GradScaler()

    def save():
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save(state, args.output / "checkpoint.pt")
        shutil.copyfile(args.output / "checkpoint.pt", args.output / "best.pt")

    atexit.register(save)
    validate(model, DataLoader(Images(), 100))
    try:
        while True:
            for images, labels in (bar := tqdm(loader)):
                images, labels = images.cuda(non_blocking=True), labels.cuda(non_blocking=True)
                with torch.autocast("cuda"):
                    loss = F.cross_entropy(model(images), labels)
                if not torch.isfinite(loss):
                    raise SystemExit("The loss diverged.")
                optimizer.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(optimizer)
                scaler.update()
                scheduler.step()
                with torch.no_grad():
                    torch._foreach_lerp_(list(average.parameters()), list(model.parameters()), 0.01)
                bar.set_postfix(loss=f"{loss.item():.3f}")
            save()
    except BaseException:
        save()
    finally:
        save()


if __name__ == "__main__":
    main()
