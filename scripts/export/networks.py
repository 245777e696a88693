"""Kinds of network that people deploy, and that the installed libraries lack."""

from itertools import pairwise

import torch
from torch import Tensor, nn


def normed_convolutions(before: int, after: int) -> nn.Module:
    steps = [
        (nn.Conv2d(width, after, 3, padding=1), nn.InstanceNorm2d(after, affine=True)) for width in (before, after)
    ]
    return nn.Sequential(*(layer for step in steps for layer in (*step, nn.LeakyReLU())))


class UNet(nn.Module):
    """With instance norms, as in medical imaging."""

    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128)) -> None:
        super().__init__()
        self.down = nn.ModuleList(normed_convolutions(*pair) for pair in pairwise((3, *widths)))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, 2) for pair in pairwise(widths[::-1]))
        self.up = nn.ModuleList(normed_convolutions(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 4, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for down in self.down:
            skips.append(down(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for grow, up in zip(self.grow, self.up, strict=True):
            x = up(torch.cat([skips.pop(), grow(x)], 1))
        return self.head(x)


def unit(before: int, after: int, size: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after), nn.SiLU()
    )


class SplitBlock(nn.Module):
    """Half of the channels go through residual steps, and every step's result is kept."""

    def __init__(self, before: int, after: int, steps: int = 1) -> None:
        super().__init__()
        half = after // 2
        self.first, self.last = unit(before, after, 1), unit(half * (2 + steps), after, 1)
        self.steps = nn.ModuleList(nn.Sequential(unit(half, half), unit(half, half)) for _ in range(steps))

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).chunk(2, 1))
        for step in self.steps:
            parts.append(parts[-1] + step(parts[-1]))
        return self.last(torch.cat(parts, 1))


class PyramidDetector(nn.Module):
    """A one-stage detector in the style and the size of the smallest YOLO models."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(unit(3, 16, stride=2), unit(16, 32, stride=2), SplitBlock(32, 32))
        self.stages = nn.ModuleList(
            nn.Sequential(unit(n, 2 * n, stride=2), SplitBlock(2 * n, 2 * n, 2)) for n in (32, 64, 128)
        )
        self.merges = nn.ModuleList(SplitBlock(3 * n, n) for n in (128, 64))
        self.heads = nn.ModuleList(
            nn.Sequential(unit(n, 80), unit(80, 80), nn.Conv2d(80, 84, 1)) for n in (256, 128, 64)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        levels = [x := stage(x) for stage in self.stages]
        merged = [levels.pop()]
        for merge in self.merges:
            merged.append(merge(torch.cat([nn.functional.interpolate(merged[-1], scale_factor=2), levels.pop()], 1)))
        return torch.cat([head(level).flatten(2) for head, level in zip(self.heads, merged, strict=True)], 2).sigmoid()
