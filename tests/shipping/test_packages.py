"""The .deb, the tarball, the wheel and a clone, as their users get them; and the README's commands."""

import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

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


def assert_self_contained(binary, root):
    found = re.findall(r"(\S+)\.so\S* => (.*) \(", shell("ldd", binary).stdout.decode())
    outside = {name for name, path in found if not Path(path).resolve().is_relative_to(root)}
    assert {"libc"} <= outside <= {"libc", "libm", "libgcc_s", "libstdc++", "libz"}


def test_the_deb_and_the_tarball(tmp_path):
    shell("cpack", "--config", INGOT.with_name("CPackConfig.cmake"), "-B", tmp_path)
    [deb], [tarball] = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    depends = shell("dpkg-deb", "--field", deb, "Depends").stdout.decode()
    assert all(f"lib{name}" in depends for name in ("protobuf", "jpeg", "spng", "webpdemux", "gif", "exif"))
    shell("tar", "xf", tarball, "-C", tmp_path)
    [unpacked] = tmp_path.glob("ingot-*/")
    assert (unpacked / "include/ingot_tape.h").exists()
    assert_self_contained(unpacked / "bin/ingot", unpacked)
    shell(unpacked / "bin/ingot", "check", FASHION.parent, "--target=tape")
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


def test_the_wheel_runs_the_readme_without_a_compiler(tmp_path):
    shell(ROOT / "scripts/build_wheel.sh", tmp_path)
    [wheel], [source] = tmp_path.glob("ingot_compiler-*manylinux*.whl"), tmp_path.glob("ingot_compiler-*.tar.gz")
    with tarfile.open(source) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    assert packed >= set(shell("git", "ls-files", cwd=ROOT).stdout.decode().splitlines()) - {".gitignore"}

    venv = tmp_path / "my env"
    shell(sys.executable, "-m", "venv", venv)
    shell(venv / "bin/python", "-m", "pip", "install", wheel, env=os.environ | {"PYTHONPATH": ""})
    for binary in (next(venv.rglob("ingot_command/ingot")), next(venv.rglob("ingot/_native*.so"))):
        assert_self_contained(binary, venv)
    assert list(venv.rglob("ingot_compiler-*.dist-info/licenses/libraries/libutf8proc*"))

    home = tmp_path / "home"
    shutil.copytree(FASHION.parent, home / "golden/fashion")
    alone = {"cwd": home, "env": {"PATH": venv / "bin", "HOME": home}}
    _, commands, *_ = code_blocks("README.md", "sh")
    shell(shutil.which("bash"), "-e", "-c", commands, **alone)
    assert {path.suffix for path in home.iterdir()} >= {".tape", ".tosa", ".html"}
    for page in ("README.md", "docs/python.md"):
        shell(venv / "bin/python", "-c", code_blocks(page, "python")[0], **alone)


def test_the_readmes_other_commands(tmp_path):
    *_, native, development = code_blocks("README.md", "sh")
    # Running `make test` from a test would never end.
    assert [line.split()[:2] for line in development.splitlines()] == [["make", "demo"], ["make", "test"]]
    assert b"Ankle boot" in shell("make", "demo", cwd=ROOT).stdout
    shell("cmake", "--install", INGOT.parent, "--prefix", tmp_path / "usr")
    shutil.copytree(FASHION.parent, tmp_path / "golden/fashion")
    env = os.environ | {"PATH": f"{tmp_path}/usr/bin:{os.environ['PATH']}"}
    shell("bash", "-e", "-c", native, cwd=tmp_path, env=env)
