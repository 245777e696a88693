"""Writes the weights and data of the golden cases that are JSON models. PyTorch gives the expected outputs.

Each model.json is written by hand, and reads the module's state_dict as it is.
"""

from collections.abc import Sequence

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from tests.support.ingot_cli import ROOT, write_data_set


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(40, 16)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(16, 4, 24, activation="gelu", batch_first=True) for _ in range(3)
        )
        self.head = nn.Linear(16, 5)

    def forward(self, ids: Tensor, mask: Tensor) -> list[Tensor]:
        states = [self.embed(ids)]
        for layer in self.layers:
            states.append(layer(states[-1], src_key_padding_mask=mask == 0))
        return [self.head(states[-1]), states[2]]


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.norm = nn.Conv2d(8, 8, 3, padding=1, groups=2, bias=False), nn.BatchNorm2d(8)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.norm(self.conv(x)) + x)


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, stride=2, padding=1)
        self.stage = nn.Sequential(Residual(), Residual())
        self.head = nn.Linear(8, 6)

    def forward(self, image: Tensor) -> list[Tensor]:
        x = nn.functional.max_pool2d(nn.functional.silu(self.stem(image)), 3, 1, 1)
        return [self.head(nn.functional.avg_pool2d(self.stage(x), 3, 2, 1).mean((2, 3)))]


def write(name: str, model: nn.Module, samples: Sequence[Sequence[Tensor]]) -> None:
    folder = ROOT / "golden" / name
    # Norms start as the identity, which would hide a mix-up of their weights.
    for key, tensor in model.state_dict().items():
        if "norm" in key and tensor.is_floating_point():
            tensor += torch.rand_like(tensor) / 2
    save_file(model.eval().state_dict(), folder / "weights.safetensors")
    for index, inputs in enumerate(samples):
        write_data_set([x.numpy() for x in inputs], [y.detach().numpy() for y in model(*inputs)], folder, index)


def main() -> None:
    torch.manual_seed(0)
    mask = torch.tensor([[1] * 7, [1] * 4 + [0] * 3])
    write("json_tagger", Tagger(), [(torch.randint(40, (2, 7)), mask)])
    write("json_classifier", Classifier(), [(torch.randn(1, 3, 16, 16),)])


if __name__ == "__main__":
    main()
