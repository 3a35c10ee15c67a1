"""The scripts' models. They are wide, which costs a capture nothing, and shallow."""

import torch
import torch.nn.functional as F
from torch import nn


def convnet():
    def block(inputs, outputs):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())

    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1024, 10)
    return nn.Sequential(block(3, 1024), block(1024, 1024), *head)


def mlp(inputs, outputs):
    return nn.Sequential(
        nn.Linear(inputs, 8192),
        nn.GELU(),
        nn.Linear(8192, 8192),
        nn.GELU(),
        nn.Linear(8192, outputs),
    )


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.mlp = mlp(width, width)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 16, -1)).permute(2, 0, 3, 1, 4)
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        return x + self.mlp(x)


class Gpt(nn.Module):
    def __init__(self, words=32000, width=2048):
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.positions = nn.Embedding(1024, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(2))
        self.head = nn.Linear(width, words, bias=False)
        self.head.weight = self.words.weight

    def forward(self, tokens, targets):
        x = self.words(tokens) + self.positions(torch.arange(tokens.shape[1], device=tokens.device))
        for block in self.blocks:
            x = block(x)
        return F.cross_entropy(self.head(x).flatten(0, 1), targets.flatten())


def llama_config():
    from transformers import LlamaConfig

    return LlamaConfig(
        hidden_size=4096, intermediate_size=14336, num_hidden_layers=2, num_key_value_heads=8
    )


def unet():
    from diffusers import UNet2DModel

    return UNet2DModel(
        block_out_channels=(512, 1024),
        down_block_types=("DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
        layers_per_block=1,
    )
