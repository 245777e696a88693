"""--emit, the C API and the tape library, against the golden cases' stored outputs."""

import ctypes
import json
import platform
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.c_api import Buffer
from tests.support.graphs import assert_close, noise, parse, save
from tests.support.ingot_cli import INGOT, ROOT, TAPE_LIBRARY, compile_model, ingot
from tests.support.shipping import ENCODER, FASHION, HOSTS, code_blocks, first_case, shell
from tests.support.table_models import FIRST_WORD, reciting

SHAPES = {FASHION: [], ENCODER: ["--input-shape", "ids=1x9", "--input-shape", "mask=1x9"]}


def run_two_models(folder, *link):
    shell(
        "cc", "-std=c99", "-Wall", "-Werror", "-I", folder, HOSTS / "two_models.c", *link, "-lm", "-o", folder / "two"
    )
    (image, [logits]), (words, [states]) = first_case(FASHION), first_case(ENCODER)
    # Without address randomization, because GCC 12's ThreadSanitizer cannot place itself under newer kernels.
    result = shell("setarch", "-R", folder / "two", input=b"".join(each.tobytes() for each in image + words))
    assert result.stderr == b""
    parts = np.split(np.frombuffer(result.stdout, np.float32), np.cumsum([logits.size, logits.size, states.size]))
    assert_close(parts, [each.ravel() for each in (logits, logits, states, states)])


@pytest.mark.parametrize(("compiler", "flags"), [("g++ -fsanitize=thread", ["-fsanitize=thread"]), ("clang++", [])])
def test_two_static_libraries_in_one_c_program(compiler, flags, tmp_path):
    libraries = [tmp_path / "libfashion.a", tmp_path / "libencoder.a"]
    for model, library in zip((FASHION, ENCODER), libraries, strict=True):
        compile_model(model, "native", library, "--emit", "static", "--cxx", compiler, *SHAPES[model])
        defined = shell("nm", "--extern-only", "--defined-only", "--format=just-symbols", library).stdout.split()
        assert {name.split(b"_")[0].decode() for name in defined} == {model.parent.name}
    run_two_models(tmp_path, *libraries, *flags)
    assert json.loads(ingot("inspect", libraries[0], "--json").stdout)["inputs"][0]["name"] == "image"


def test_two_sources_in_one_c_program(tmp_path):
    objects = []
    for model, compiler in ((FASHION, "g++"), (ENCODER, "clang++")):
        name = model.parent.name
        compile_model(model, "native", tmp_path, "--emit", "source", "--prefix", name, *SHAPES[model])
        flags = re.findall(r"Build: c\+\+ (.*) -c", (tmp_path / f"{name}.cpp").read_text())[0].split()
        objects.append(tmp_path / f"{name}.o")
        shell(compiler, *flags, "-c", tmp_path / f"{name}.cpp", "-o", objects[-1])
    run_two_models(tmp_path, *objects, "-lstdc++")


def test_source_links_for_a_cortex_m(tmp_path):
    compile_model(FASHION, "native", tmp_path / "fashion", "--emit", "source", "--cpu", "generic")
    flags = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-O2", "-I", tmp_path / "fashion"]
    shell("arm-none-eabi-gcc", *flags, "-c", HOSTS / "firmware.c", "-o", tmp_path / "main.o")
    source = ["-std=c++20", "-fno-exceptions", "-fno-rtti", tmp_path / "fashion/fashion.cpp", tmp_path / "main.o"]
    libraries = ["-nodefaultlibs", "-lm", "-lc", "-lnosys", "-lgcc"]
    shell("arm-none-eabi-g++", *flags, *source, *libraries, "-Wl,--gc-sections", "-o", tmp_path / "elf")
    symbols = shell("arm-none-eabi-nm", tmp_path / "elf").stdout.decode()
    assert "fashion_run" in symbols
    assert not re.search(r"malloc|_sbrk|pthread|__cxa_throw", symbols)


def test_the_manuals_python_calls_a_shared_library(tmp_path):
    compile_model(FASHION, "native", tmp_path / "libfashion.so", "--emit", "shared")
    [image], expected = first_case(FASHION)
    np.save(tmp_path / "image.npy", image)
    [code] = code_blocks("docs/embedding.md", "python")
    shell(sys.executable, "-c", code + "np.save('logits.npy', logits)", cwd=tmp_path)
    assert_close([np.load(tmp_path / "logits.npy")], expected)


class Instance:
    def __init__(self, library, prefix, *arguments):
        self.library, self.prefix = ctypes.CDLL(str(library)), prefix
        self.pointer = ctypes.c_void_p(self.function("create", ctypes.c_void_p)(*arguments))

    def function(self, name, result=ctypes.c_int):
        function = getattr(self.library, f"{self.prefix}_{name}")
        function.restype = result
        return function

    def error(self):
        return self.function("error", ctypes.c_char_p)(self.pointer).decode()

    def set_dim(self, name, value):
        return self.function("set_dim")(self.pointer, name, ctypes.c_int64(value))

    def run(self, inputs, outputs):
        lists = [(Buffer * len(each))(*((a.ctypes.data, a.nbytes) for a in each)) for each in (inputs, outputs)]
        return self.function("run")(self.pointer, *lists)

    def output_shape(self, index):
        shape = (ctypes.c_int64 * 16)()
        return shape[: self.function("output_shape")(self.pointer, index, shape)]


@pytest.mark.parametrize("target", ["native", "tape"])
def test_sizes_overlaps_and_errors(target, tmp_path):
    graph = 'g (float[n] x, int64[1] i) => (float[1] "*/\\" y", int64[1, m] z) { "*/\\" y" = Gather(x, i) r = Relu(x) z = NonZero(r) }'  # noqa: E501
    model = save(parse(graph), tmp_path)
    if target == "native":
        library = compile_model(model, target, tmp_path / "lib3 m.so", "--emit", "shared", "--dim", "n=1..9")
        shell("cc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", tmp_path / "model3_m.h")
        instance = Instance(library, "model3_m", 1)
    else:
        tape = compile_model(model, target, tmp_path / "m.tape", "--dim", "n=1..9")
        instance = Instance(TAPE_LIBRARY, "ingot_tape", bytes(tape), 1)
    x, index, picked, places = noise(7), np.array([2]), np.zeros(1, np.float32), np.zeros(9, np.int64)
    expected = np.flatnonzero(x > 0)

    def refusal(inputs, outputs):
        assert instance.run(inputs, outputs) == 2
        assert not picked.any() and not places.any()
        return instance.error()

    assert "expected 4 bytes, found 28" in refusal([x, index], [picked, places])
    assert (instance.set_dim(b"n", 10), "1..9" in instance.error()) == (2, True)
    assert (instance.set_dim(b"k", 1), "no dimension named k" in instance.error()) == (2, True)
    assert instance.set_dim(b"n", 7) == 0
    assert "out of range" in refusal([x, np.array([7])], [picked, places])
    assert "overlap" in refusal([x, index], [places[:1], places])
    assert "output z" in refusal([x, index], [picked, places[:1]])

    wanted = x[2]
    assert instance.run([x, index], [x[:1], places]) == 0
    assert (x[0], instance.output_shape(1)) == (wanted, [1, len(expected)])
    np.testing.assert_array_equal(places[: len(expected)], expected)
    instance.function("destroy", None)(instance.pointer)


def test_the_tape_library_names_a_bad_file():
    instance = Instance(TAPE_LIBRARY, "ingot_tape", bytes(FASHION), 1)
    assert not instance.pointer
    assert "damaged" in instance.error()


@pytest.mark.parametrize("emit", ["exe", "shared"])
def test_an_artifact_needs_only_the_c_library(emit, tmp_path):
    artifact = compile_model(FASHION, "native", tmp_path / "artifact", "--emit", emit)
    needed = re.findall(r"NEEDED\s+(\S+?)\.so", shell("objdump", "-p", artifact).stdout.decode())
    assert "libc" in needed
    assert all(name in ("libc", "libm") or name.startswith("ld-linux") for name in needed)


def test_artifacts_repeat_from_other_folders_caches_and_cores(tmp_path):
    kinds = [["tape"], ["tosa-bi"], ["native"], ["native", "--emit", "static"], ["native", "--emit", "source"]]

    def build(folder, *launcher):
        folder.mkdir()
        (folder / "model.onnx").write_bytes(FASHION.read_bytes())
        shutil.copytree(FASHION.parent / "test_data_set_0", folder / "test_data_set_0")
        start = ["env", f"INGOT_CACHE_DIR={folder}-cache", *launcher, INGOT, "compile", folder / "model.onnx"]
        # All at once, into a cache that is empty.
        with ThreadPoolExecutor(len(kinds)) as pool:
            list(pool.map(lambda kind: shell(*start, "--target", *kind, cwd=folder), kinds))
        return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    first = build(tmp_path / "a")
    assert len(first) == 12
    assert first == build(tmp_path / "another folder", "taskset", "-c", "0")


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--cxx", "no-such-compiler"], "install g++"),
        (["--cxx", "false"], "--cxx"),
        (["--cpu", "aarch64", "--cxx", "g++"], "g++-aarch64-linux-gnu"),
        (["--cxx", "aarch64-linux-gnu-g++"], "--cpu aarch64"),
        (["--emit", "static", "--prefix", "a-b"], "--prefix"),
        (["--prefix", "a"], "--emit"),
        (["--emit", "source", "--cpu", "portable"], "--cpu"),
    ],
)
def test_a_build_that_cannot_work_says_what_to_do(flags, advice, tmp_path):
    result = ingot("compile", FASHION, "--target", "native", "-o", tmp_path / "out", *flags, check=False)
    assert (result.returncode, advice in result.stderr) == (2, True), result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_all_kernels_fit_in_one_source(compiler, tmp_path):
    """`--emit source` joins whichever kernels a model needs, so their private names must differ."""
    folder = ROOT / "backends/cpu"
    files = [*folder.glob("kernels/*.cpp"), *folder.glob("kernels/*.h"), *folder.glob("runtime/chain.cpp")]
    source = tmp_path / "kernels.cpp"
    source.write_text("".join(f'#include "{path}"\n' for path in sorted(files)))
    widest = ["-DINGOT_AVX512", "-march=x86-64-v4"] if platform.machine() == "x86_64" else []
    shell(compiler, "-std=c++20", "-fsyntax-only", "-Wno-psabi", *widest, "-I", ROOT, source)


@pytest.mark.parametrize("form", ["shared", "static", "source"])
def test_the_chat_example(form, tmp_path):
    model = reciting(
        tmp_path,
        [FIRST_WORD + 1, FIRST_WORD + 2, 2],
        metadata={"tokenizer.chat_template": "{{ messages[-1].content }}"},
    )
    built = tmp_path / {"shared": "libassistant.so", "static": "libassistant.a", "source": "assistant.o"}[form]
    compile_model(model, "native", tmp_path if form == "source" else built, "--emit", form, "--prefix=assistant")
    if form == "source":
        flags = re.findall(r"Build: c\+\+ (.*) -c", (tmp_path / "assistant.cpp").read_text())[0].split()
        shell("g++", *flags, "-O0", "-DASSISTANT_WITH_TEXT", "-c", tmp_path / "assistant.cpp", "-o", built)
    libraries = [f"-Wl,-rpath,{tmp_path}"] if form == "shared" else ["-lstdc++", "-lm"]
    source = ROOT / "examples/chat/chat.c"
    shell("cc", "-std=c99", "-Wall", "-Werror", "-I", tmp_path, source, built, *libraries, "-o", tmp_path / "chat")
    assert shell(tmp_path / "chat", input=b"a\nba\n").stdout == b"w1 w2\nw1 w2\n"
