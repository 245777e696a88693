"""Models inside other people's processes: forks, quotas, and files that are replaced or damaged."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.shipping.test_libraries import Instance
from tests.support.graphs import assert_close, noise, one_node, parse, save
from tests.support.ingot_cli import INGOT, ROOT, TAPE_LIBRARY, compile_model
from tests.support.shipping import FASHION, HOSTS, first_case, shell


def build_host(name, model, prefix, target, folder):
    if target == "native":
        link = [compile_model(model, target, folder / f"lib{prefix}.a", "--emit", "static"), "-I", folder]
    else:
        tape = compile_model(model, target, folder / "m.tape")
        link = [f'-DTAPE="{tape}"', "-I", ROOT / "backends/tape/library", TAPE_LIBRARY, f"-Wl,-rpath,{INGOT.parent}"]
    shell("cc", "-std=c99", "-Wall", "-Werror", HOSTS / f"{name}.c", *link, "-lm", "-o", folder / name)


@pytest.mark.parametrize("target", ["native", "tape"])
def test_only_a_larger_size_than_before_allocates(target, tmp_path):
    model = parse(
        "g (float[n] x) => (float[?] y) { c = Unsqueeze(x, at1) p = Mul(c, x) s = Softmax(p) y = MatMul(s, x) }",
        at1=[1],
    )
    build_host("allocations", save(model, tmp_path), "model", target, tmp_path)
    requests = shell(tmp_path / "allocations", 500, 500, 3000, 3000, 10, 2000, 3000).stdout.split()
    assert [int(count) > 0 for count in requests] == [True, False, True, False, False, False, False]


@pytest.mark.parametrize("target", ["native", "tape"])
def test_run_and_destroy_in_a_forked_child(target, tmp_path):
    build_host("forks", FASHION, "fashion", target, tmp_path)
    [image], [logits] = first_case(FASHION)
    found = np.frombuffer(shell(tmp_path / "forks", input=image.tobytes()).stdout, np.float32)
    assert_close([found.reshape(-1, 10)], [logits.repeat(50, 0)])


def test_the_default_threads_keep_to_a_quota(tmp_path):
    """The quota is made up: in a mount namespace of its own, plain files hide the control groups."""
    if len(os.sched_getaffinity(0)) < 2 or shell("unshare", "-rm", "true", check=False).returncode != 0:
        pytest.skip("needs two cores, and the right to make a namespace")
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    files = "echo 50000 100000 > cpu.max; echo 50000 > cpu.cfs_quota_us; echo 100000 > cpu.cfs_period_us"
    hide = "".join(
        f"mount -t tmpfs none {each[1]}; (cd {each[1]}; {files}); " for each in mounts if "cgroup" in each[2]
    )
    limited = ["unshare", "-rm", "sh", "-ec", hide + 'exec "$@"', "sh"]
    assert json.loads(shell(*limited, INGOT, "profile", FASHION, "--json", "--repeat", 1).stdout)["threads"] == 1

    library = compile_model(FASHION, "native", tmp_path / "libm.so", "--emit", "shared")
    count = f"import ctypes, os; ctypes.CDLL('{library}').m_create(0); print(len(os.listdir('/proc/self/task')))"
    assert int(shell(*limited, sys.executable, "-c", count).stdout) == 1


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_a_tape_that_is_copied_over_keeps_its_results(tmp_path):
    x, weights = noise(1, 2000), [noise(2000, 2000, seed=seed) for seed in (0, 1)]
    old, new = (
        compile_model(save(one_node("MatMul", {"x": x}, {"w": w}), tmp_path), "tape", tmp_path / name)
        for w, name in zip(weights, ("old", "new"), strict=True)
    )

    def assert_has(instance, w):
        y = np.zeros((1, 2000), np.float32)
        assert instance.run([x], [y]) == 0
        assert_close([y], [x @ w])

    first = Instance(TAPE_LIBRARY, "ingot_tape", bytes(old), 1)
    before = resident_bytes()
    others = [Instance(TAPE_LIBRARY, "ingot_tape", bytes(old), 1) for _ in range(8)]
    assert resident_bytes() - before < 2 * weights[0].nbytes
    shutil.copyfile(new, old)
    assert_has(first, weights[0])
    assert_has(Instance(TAPE_LIBRARY, "ingot_tape", bytes(old), 1), weights[1])
    old.write_bytes(b"")
    first.function("destroy", None)(first.pointer)
    assert_has(others[0], weights[0])


@pytest.mark.parametrize("target", ["native", "tape"])
def test_a_library_refuses_damaged_weights(target, tmp_path):
    x, w = noise(1, 300), noise(300, 300)
    flags = ["--emit", "shared"] * (target == "native")
    file = compile_model(save(one_node("MatMul", {"x": x}, {"w": w}), tmp_path), target, tmp_path / "libm.so", *flags)
    data = bytearray(file.read_bytes())
    data[data.index(w[7, 8:10].tobytes())] ^= 1
    file.write_bytes(data)
    instance = Instance(file, "m", 1) if target == "native" else Instance(TAPE_LIBRARY, "ingot_tape", bytes(file), 1)
    assert not instance.pointer
    assert "weights fail their checksum" in instance.error()
