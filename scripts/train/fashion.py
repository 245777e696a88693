"""Trains the two Fashion-MNIST models on which the accuracy of integer TOSA is measured."""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from scripts.train.demo import conv, export, train


class Bottleneck(nn.Module):
    """MobileNetV3's block: expand, depthwise, a hard-sigmoid gate, project."""

    def __init__(self, inputs: int, wide: int, outputs: int, kernel: int, stride: int, hard: bool) -> None:
        super().__init__()
        activation = nn.Hardswish if hard else nn.ReLU
        self.expand = nn.Sequential(
            conv(inputs, wide, 1), activation(), conv(wide, wide, kernel, stride, groups=wide), activation()
        )
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, 16, 1), nn.ReLU(), nn.Conv2d(16, wide, 1), nn.Hardsigmoid()
        )
        self.project = conv(wide, outputs, 1)
        self.is_residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        wide = self.expand(x)
        result: Tensor = self.project(wide * self.gate(wide))
        return x + result if self.is_residual else result


def mobilenet() -> nn.Module:
    return nn.Sequential(
        conv(1, 16, 3, stride=2), nn.Hardswish(),
        Bottleneck(16, 32, 16, 3, 1, hard=False), Bottleneck(16, 48, 24, 3, 2, hard=False),
        Bottleneck(24, 72, 24, 5, 1, hard=True), Bottleneck(24, 72, 40, 3, 2, hard=True),
        Bottleneck(40, 120, 40, 3, 1, hard=True), conv(40, 128, 1), nn.Hardswish(),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 64), nn.Hardswish(), nn.Linear(64, 10),
    )  # fmt: skip


class EncoderBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        x = x + self.project(nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        result: Tensor = x + self.mlp(x)
        return result


class VisionTransformer(nn.Module):
    """Sixteen patches and a class token."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.patches = nn.Conv2d(1, width, 7, 7)
        self.token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(0.02 * torch.randn(1, 17, width))
        self.blocks = nn.Sequential(*(EncoderBlock(width, heads=4) for _ in range(4)), nn.LayerNorm(width))
        self.head = nn.Linear(width, 10)

    def forward(self, image: Tensor) -> Tensor:
        patches = self.patches(image).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.token.expand(image.shape[0], -1, -1), patches], 1)
        logits: Tensor = self.head(self.blocks(tokens + self.positions)[:, 0])
        return logits


# Each model with its peak learning rate.
MODELS: dict[str, tuple[Callable[[], nn.Module], float]] = {
    "fashion-mobilenet": (mobilenet, 0.01),
    "fashion-vit": (VisionTransformer, 0.003),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    for name, (build, rate) in MODELS.items():
        file = arguments.folder / name / "model.onnx"
        if file.exists():
            continue
        torch.manual_seed(0)
        model = build()
        train(model, rate, arguments.epochs)
        export(model, file)


if __name__ == "__main__":
    main()
