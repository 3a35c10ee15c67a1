"""The step of each script in scripts/, written out as a `make_step`."""

import copy

import torch
import torch.nn.functional as F
from scripts.models import Gpt, convnet, llama_config, mlp, unet
from torch.nn.utils import clip_grad_norm_


def images():
    model = convnet().cuda()
    average = copy.deepcopy(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    scaler = torch.amp.GradScaler()
    batch = torch.rand(16, 3, 64, 64).pin_memory(), torch.zeros(16, dtype=torch.long).pin_memory()

    def step():
        x, y = (each.cuda(non_blocking=True) for each in batch)
        with torch.autocast("cuda"):
            loss = F.cross_entropy(model(x), y)
        assert torch.isfinite(loss)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        with torch.no_grad():
            torch._foreach_lerp_(list(average.parameters()), list(model.parameters()), 0.01)
        loss.item()

    return step


def _language(model, loss_of, shape, fused=None, logs=True):
    """Two passes under autocast, then clipping and AdamW."""
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], fused=fused)
    tokens = torch.zeros(shape, dtype=torch.long, device="cuda")

    def step():
        for _ in range(2):
            with torch.autocast("cuda", torch.bfloat16):
                loss = loss_of(tokens) / 2
            loss.backward()
        clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if logs:
            loss.item()

    return step


def gpt():
    torch.backends.cuda.matmul.allow_tf32 = True
    model = torch.compile(Gpt().cuda())
    return _language(model, lambda tokens: model(tokens, tokens), (8, 1024), True, logs=False)


def accelerated():
    model = Gpt().cuda()
    return _language(model, lambda tokens: model(tokens, tokens), (2, 1024))


def lit():
    model = Gpt().cuda()
    return _language(model, lambda tokens: model(tokens, tokens), (8, 1024))


def _llama():
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_config(llama_config(), dtype=torch.bfloat16).cuda()


def trainer_lora():
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(_llama(), LoraConfig(r=16, target_modules="all-linear"))

    def loss_of(tokens):
        output = model(input_ids=tokens, labels=tokens, use_cache=False)
        output.logits.float()  # Accelerate widens all that a model returns.
        return output.loss

    return _language(model, loss_of, (4, 2048), fused=True)


def trl_sft():
    from trl.trainer.utils import add_fused_lm_head

    model = _llama()
    model.gradient_checkpointing_enable({"use_reentrant": False})
    add_fused_lm_head(model, outputs=("log_probs", "entropy", "is_top1"))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    tokens = torch.zeros(8, 1024, dtype=torch.long, device="cuda")

    def step():
        with torch.autocast("cuda", torch.bfloat16):
            output = model(input_ids=tokens, labels=tokens, use_cache=False, fused_lm_head=True)
        loss = -output.log_probs.mean()
        output.entropy.mean().item()
        loss.backward()
        clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def diffusion():
    model = unet().cuda()
    average = [p.detach().clone() for p in model.parameters()]
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.rand(32, 3, 64, 64)

    def step():
        clean = batch.cuda()
        noise, times = torch.randn_like(clean), torch.randint(1000, (32,), device="cuda")
        F.mse_loss(model(0.8 * clean + 0.6 * noise, times).sample, noise).backward()
        optimizer.step()
        optimizer.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(average, list(model.parameters()), 0.01)

    return step


def gan():
    generator, critic = mlp(128, 784).cuda(), mlp(784, 1).cuda()
    optimizers = [torch.optim.Adam(each.parameters()) for each in (critic, generator)]
    batch = torch.rand(2048, 784)

    def update(optimizer, loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    def step():
        real, fake = batch.cuda(), generator(torch.randn(2048, 128, device="cuda"))
        scores = F.softplus(-critic(real)).mean() + F.softplus(critic(fake.detach())).mean()
        update(optimizers[0], scores)
        update(optimizers[1], F.softplus(-critic(fake)).mean())

    return step
