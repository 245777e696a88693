"""Trains the demo model on Fashion-MNIST and writes it to golden/fashion/model.onnx."""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn

from tests.support import fashion_mnist
from tests.support.ingot_cli import ROOT

BATCH = 128


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class InvertedResidual(nn.Module):
    """Expand, depthwise, squeeze-and-excite, project."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.expand = nn.Sequential(conv(channels, wide, 1), nn.ReLU6(), conv(wide, wide, 3, groups=wide), nn.ReLU6())
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(wide, 16, 1), nn.ReLU(), nn.Conv2d(16, wide, 1), nn.Sigmoid()
        )
        self.project = conv(wide, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        wide = self.expand(x)
        result: Tensor = x + self.project(wide * self.gate(wide))
        return result


def build() -> nn.Module:
    return nn.Sequential(
        conv(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2),
        conv(16, 32, 3), nn.ReLU(), InvertedResidual(32),
        conv(32, 64, 3, stride=2), nn.Hardswish(),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10),
    )  # fmt: skip


def train(model: nn.Module, rate: float, epochs: int) -> None:
    images, labels = map(torch.from_numpy, fashion_mnist.load("train"))
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=epochs * -(-len(images) // BATCH))
    for epoch in range(epochs):
        for batch in torch.randperm(len(images)).split(BATCH):
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}", flush=True)


def export(model: nn.Module, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        model.eval(), (torch.zeros(1, 1, 28, 28),), file, input_names=["image"], output_names=["logits"],
        opset_version=17, dynamo=False,
    )  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--output", type=Path, default=ROOT / "golden/fashion/model.onnx")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    model = build()
    train(model, 0.01, arguments.epochs)
    model.eval()
    images, labels = map(torch.from_numpy, fashion_mnist.load("t10k"))
    with torch.no_grad():
        predicted = torch.cat([model(batch).argmax(1) for batch in images.split(500)])
    print(f"top-1 on the test images: {(predicted == labels).float().mean():.2%}")
    export(model, arguments.output)


if __name__ == "__main__":
    main()
