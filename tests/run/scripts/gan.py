"""A GAN, whose update is a step of both optimizers. It keeps only its latest checkpoint."""

import itertools
import pickle
from pathlib import Path

import torch
import torch.nn.functional as F
from models import mlp

generator, critic = mlp(128, 784).cuda(), mlp(784, 1).cuda()
for_generator = torch.optim.Adam(generator.parameters())
for_critic = torch.optim.Adam(critic.parameters())
for update in itertools.count():
    real = torch.rand(2048, 784).cuda()
    fake = generator(torch.randn(2048, 128, device="cuda"))
    for_critic.zero_grad()
    (F.softplus(-critic(real)).mean() + F.softplus(critic(fake.detach())).mean()).backward()
    for_critic.step()
    for_generator.zero_grad()
    F.softplus(-critic(fake)).mean().backward()
    for_generator.step()

    for old in Path("out").glob("*.p*"):
        old.unlink()
    with Path(f"out/gan-{update}.pkl").open("wb") as file:
        pickle.dump({"bias": generator[0].bias.detach().cpu().numpy()}, file)
