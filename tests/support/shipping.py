"""Paths and helpers for the tests of what Ingot ships."""

import re
import subprocess

import onnx

from tests.support.ingot_cli import ROOT

HOSTS = ROOT / "tests/shipping"
GOLDEN = ROOT / "golden"
FASHION = GOLDEN / "fashion/model.onnx"
ENCODER = GOLDEN / "encoder/model.onnx"


def shell(*command, check=True, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, **options)
    assert not check or result.returncode == 0, (result.stdout[-3000:] + result.stderr[-3000:]).decode(errors="replace")
    return result


def tensors(data_set, kind):
    files = sorted(data_set.glob(f"{kind}_*.pb"))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(file)).copy() for file in files]


def first_case(model):
    data_set = model.parent / "test_data_set_0"
    return tensors(data_set, "input"), tensors(data_set, "output")


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
