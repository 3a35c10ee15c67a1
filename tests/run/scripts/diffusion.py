"""A diffusion model of diffusers, with an average of its weights."""

import torch
import torch.nn.functional as F
from diffusers import DDPMPipeline, DDPMScheduler
from diffusers.training_utils import EMAModel
from models import unet
from torch.utils.data import DataLoader

model = unet().to("cuda")
noising = DDPMScheduler()
average = EMAModel(model.parameters(), foreach=True)
optimizer = torch.optim.AdamW(model.parameters())
generator = torch.Generator(device="cuda").manual_seed(0)
for _ in range(100):
    for images in DataLoader(torch.rand(256, 3, 64, 64), 32):
        images = images.to("cuda")
        noise = torch.randn(images.shape, generator=generator, device="cuda")
        times = torch.randint(1000, (len(images),), device="cuda")
        loss = F.mse_loss(model(noising.add_noise(images, noise, times), times).sample, noise)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        average.step(model.parameters())
        model.save_pretrained("out")
        DDPMPipeline(model, noising).save_pretrained("out/pipeline")
