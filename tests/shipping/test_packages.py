"""The example, built against the .deb and against a clone, and the README's commands."""

import os
import shutil

import numpy as np

from tests.support.ingot_cli import INGOT, ROOT
from tests.support.shipping import FASHION, code_blocks, first_case, shell


def build_example(folder, *flags, env=None):
    project = shutil.copytree(ROOT / "examples/classifier", folder / "my project")
    case = shutil.copytree(FASHION.parent, folder / "case")
    build = folder / "build"
    shell("cmake", "-S", project, "-B", build, "-G", "Ninja", f"-DCASE={case}", *flags, env=env)
    shell("ninja", "-C", build, "-j", os.cpu_count(), "classify", "fashion_tape", "fashion_npu", env=env)
    shell("ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error")
    [image], [logits] = first_case(FASHION)
    grey = np.rint(image * 255).astype(np.uint8)
    assert int(shell(build / "classify", input=grey.tobytes()).stdout) == logits.argmax()
    return build


def test_the_deb(tmp_path):
    shell("cpack", "--config", INGOT.with_name("CPackConfig.cmake"), "-B", tmp_path)
    [deb], [tarball] = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    depends = shell("dpkg-deb", "--field", deb, "Depends").stdout.decode()
    assert all(f"lib{name}" in depends for name in ("protobuf", "jpeg", "spng", "webpdemux", "gif", "exif"))
    assert b"include/ingot_tape.h" in shell("tar", "tf", tarball).stdout
    shell("dpkg-deb", "--extract", deb, tmp_path / "root")
    assert bytes(ROOT) not in (tmp_path / "root/usr/bin/ingot").read_bytes()
    # CMake keeps the arguments of a compiler apart from its name.
    env = os.environ | {"CXX": "env c++"}
    build = build_example(tmp_path, f"-DCMAKE_PREFIX_PATH={tmp_path}/root/usr", env=env)

    assert b"no work to do" in shell("ninja", "-C", build, "fashion_tape").stdout
    (tmp_path / "case/model.onnx").touch()
    assert b"Compiling the model" in shell("ninja", "-C", build, "fashion_tape").stdout


def test_fetch_content(tmp_path):
    """It builds the last commit. Without optimization, which is twice as quick to compile."""
    origin = tmp_path / "origin"
    shell("git", "init", "--bare", origin)
    shell("git", "-C", origin, "fetch", "--update-shallow", ROOT, "HEAD:refs/heads/main")
    shell("git", "-C", origin, "symbolic-ref", "HEAD", "refs/heads/main")
    flags = [f"-DINGOT_GIT=file://{origin}", "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    build = build_example(tmp_path, *flags, env=os.environ | {"CCACHE_BASEDIR": str(tmp_path)})

    shutil.rmtree(build / "_deps/ingot-src")
    env = os.environ | {"INGOT_CACHE_DIR": str(tmp_path / "cache")}
    for target in ("tape", "native", "tosa-bi"):
        shell(build / "_deps/ingot-build/ingot", "compile", FASHION, "--target", target, cwd=tmp_path, env=env)
    assert all((tmp_path / name).exists() for name in ("model", "model.tape", "model.tosa"))


def test_the_readmes_commands(tmp_path):
    first, *others = code_blocks("README.md", "sh")
    # Running `make test` from a test would never end.
    assert [line.split()[:2] for line in first.splitlines()] == [["make", "demo"], ["make", "test"]]
    assert b"Ankle boot" in shell("make", "demo", cwd=ROOT).stdout
    shutil.copytree(ROOT / "golden", tmp_path / "golden")
    (tmp_path / "build").symlink_to(ROOT / "build")
    assert others
    for block in others:
        shell("bash", "-e", "-c", block, cwd=tmp_path)
