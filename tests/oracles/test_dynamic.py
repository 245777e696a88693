"""One artifact for many sizes; sizes that data decides; branches, loops, sequences and functions."""

import numpy as np
import pytest

from tests.support.graphs import assert_matches, integers, noise, one_node, parse, reference, save
from tests.support.ingot_cli import compile_model, ingot, input_flags, run

TARGETS = pytest.mark.parametrize("target", ["tape", "native"])
SMALL = {"zero": np.int64(0), "one": np.int64(1), "at0": [0], "at1": [1], "at2": [2], "last": [-1], "yes": True}


def failure(artifact, feeds, folder):
    result = ingot("run", artifact, *input_flags(feeds, folder), check=False)
    assert result.returncode == 2
    return result.stderr


@TARGETS
def test_images_of_any_size(target, tmp_path):
    model = parse(
        """g (float[n,3,h,w] x) => (float[?,?,?,?] y, float[?,?] z) {
            a = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, w1)
            b = Conv<pads=[1,1,1,1]>(a, w2)
            p = MaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(b)
            s = Shape<start=2>(x) f = Cast<to=1>(s) g = Mul(f, factor) r = Floor(g) i = Cast<to=7>(r)
            y = Resize<mode="linear", axes=[2,3]>(p, "", "", i)
            m = GlobalAveragePool(p) z = Flatten(m) }""",
        w1=noise(32, 3, 3, 3),
        w2=noise(32, 32, 3, 3),
        factor=np.float32(0.75),
    )
    samples = [{"x": noise(*shape)} for shape in [(1, 3, 8, 8), (3, 3, 33, 17), (2, 3, 64, 9)]]
    assert_matches(
        model, samples, tmp_path, "--dim=n=1..4", "--dim=h=8..64", "--dim=w=8..64", "--strict", target=target
    )


@TARGETS
def test_sizes_outside_the_bounds_or_at_odds_are_refused(target, tmp_path):
    model = parse("g (float[n] a, float[n] b, float[m] c) => (float[?] y) { s = Concat<axis=0>(a, b) y = Add(s, c) }")
    feeds = {"a": noise(3), "b": noise(3, seed=1), "c": noise(6)}
    artifact = assert_matches(model, feeds, tmp_path, "--dim=n=1..4", "--dim=m=1..8", target=target)
    assert "n must be within 1..4" in failure(artifact, feeds | {"a": noise(5)}, tmp_path)
    assert "input a has made n 3" in failure(artifact, feeds | {"b": noise(2)}, tmp_path)
    assert "must agree" in failure(artifact, feeds | {"c": noise(7)}, tmp_path)


def test_past_may_be_empty(tmp_path):
    model = parse(
        "g (float[1,2,s,8] q, float[1,2,p,8] past) => (float[?,?,?,?] y, float[?,?,?,?] k, float[?,?,?,?] v) "
        '{ y, k, v = Attention<is_causal=1>(q, q, q, "", past, past) }',
        opset=23,
    )
    samples = [{"q": noise(1, 2, s, 8), "past": noise(1, 2, p, 8, seed=1)} for s, p in [(5, 0), (1, 5), (30, 17)]]
    assert_matches(model, samples, tmp_path, "--dim=s=1..32", "--dim=p=0..32", oracle=reference)


@TARGETS
def test_sizes_that_data_decides(target, tmp_path):
    model = parse(
        """g (int64[n] x) => (int64[?,?] where, int64[?] kept, int64[?] unique, int64[?] counts, int64[?] range) {
            where = NonZero(x) big = Greater(x, one) kept = Compress(x, big)
            unique, first, inverse, counts = Unique<sorted=0>(kept)
            total = ReduceSum<keepdims=0>(x) range = Range(zero, total, one) }""",
        **SMALL,
    )
    samples = [{"x": integers(0, 6, 40)}, {"x": np.zeros(3, np.int64)}, {"x": np.int64([7])}]
    assert_matches(model, [*samples, {"x": integers(0, 90, 3000)}], tmp_path, target=target, tolerance=0)
    bounds = [f"--dim=size{k}=0..4096" for k in range(4)]
    artifact = assert_matches(model, samples, tmp_path, "--dim=n=1..64", *bounds, target=target, tolerance=0)
    assert "outside its bounds 0..4096; raise them with --dim size" in failure(
        artifact, {"x": np.int64([5000])}, tmp_path
    )


@TARGETS
def test_index_out_of_range_is_an_error(target, tmp_path):
    feeds = {"x": noise(3, 4), "i": np.int64([[0, -1]])}
    artifact = assert_matches(one_node("GatherND", feeds), feeds, tmp_path, target=target)
    # In range as a flat index, and not on its own axis.
    assert "node y0: an index is out of range" in failure(artifact, feeds | {"i": np.int64([[0, 5]])}, tmp_path)


@TARGETS
def test_if_with_results_of_different_sizes(target, tmp_path):
    model = parse(
        """g (bool c, float[n,2] x) => (float[?,2] y) {
            r = If(c) <then_branch = t () => (float[?,2] a) { a = Concat<axis=0>(x, x) },
                       else_branch = e () => (float[?,2] b) { b = ReduceSum(x, at0) }>
            y = Neg(r) }""",
        **SMALL,
    )
    samples = [{"c": np.array(c), "x": noise(n, 2)} for c, n in [(True, 3), (False, 5), (True, 1)]]
    assert_matches(model, samples, tmp_path, "--dim=n=1..8", target=target)


def test_if_whose_branches_differ_in_rank(tmp_path):
    model = parse(
        """g (float[2,n] x) => (float y) {
            s = Shape<start=1>(x) c = Equal(s, at1)
            y = If(c) <then_branch = t () => (float[2] a) { a = Squeeze(x, at1) },
                       else_branch = e () => (float[2,?] b) { b = Identity(x) }> }""",
        **SMALL,
    )
    assert_matches(model, {"x": noise(2, 1)}, tmp_path, "--dim=n=1", oracle=reference)
    assert_matches(model, [{"x": noise(2, 2)}, {"x": noise(2, 9)}], tmp_path, "--dim=n=2..9", oracle=reference)
    for target in ("tape", "native"):
        assert_matches(model, [{"x": noise(2, n)} for n in (2, 1, 9)], tmp_path, target=target, oracle=reference)


@TARGETS
def test_loop_that_grows_swaps_and_stops_early(target, tmp_path):
    model = parse(
        """g (int64 most, float[2] x, float[2] z) => (float[?] all, float[2] a, float[2] b, float[?,2] rows) {
            all, a, b, rows = Loop(most, yes, x, x, z)
            <body = step (int64 i, bool c, float[?] seen, float[2] p, float[2] q)
                    => (bool go, float[?] more, float[2] q2, float[2] p2, float[2] row) {
                row = Add(p, q) more = Concat<axis=0>(seen, row) q2 = Identity(q) p2 = Identity(p)
                total = ReduceL1<keepdims=0>(more) go = Less(total, limit) }> }""",
        limit=np.float32(40),
        **SMALL,
    )
    samples = [{"most": np.array(most), "x": np.float32([1, 2]), "z": np.float32([3, -1])} for most in (3, 1, 1000)]
    assert_matches(model, samples, tmp_path, target=target)


@pytest.mark.parametrize("target", ["tape", "native"])
def test_loop_that_grows_past_its_bound(target, tmp_path):
    model = parse(
        """g (int64 most, float[2] x) => (float[?] all) {
            all = Loop(most, yes, x) <body = step (int64 i, bool c, float[?] seen) => (bool go, float[?] more) {
                go = Identity(c) more = Concat<axis=0>(seen, seen) }> }""",
        **SMALL,
    )
    assert_matches(model, {"most": np.array(17), "x": noise(2)}, tmp_path, target=target)
    artifact = assert_matches(model, {"most": np.array(3), "x": noise(2)}, tmp_path, "--dim=size0=0..99", target=target)
    with pytest.raises(RuntimeError, match=r"exited with 2:\n.*above its bound"):
        run(artifact, {"most": np.array(40), "x": noise(2)}, tmp_path)


def test_nested_loops_with_a_branch(tmp_path):
    model = parse(
        """g (float[n,m] x) => (float[?] y) {
            s = Shape(x) n = Gather(s, zero) m = Gather(s, one)
            y = Loop(n, yes) <body = outer (int64 i, bool c) => (bool c2, float sum) {
                c2 = Identity(c) row = Gather(x, i)
                sum = Loop(m, yes, start) <body = inner (int64 j, bool d, float so_far) => (bool d2, float next) {
                    d2 = Identity(d) v = Gather(row, j) up = Greater(v, start)
                    next = If(up) <then_branch = t () => (float a) { a = Add(so_far, v) },
                                   else_branch = e () => (float b) { b = Mul(so_far, v) }> }> }> }""",
        start=np.float32(0.25),
        **SMALL,
    )
    assert_matches(
        model, [{"x": noise(4, 7)}, {"x": noise(1, 1)}], tmp_path, "--dim=n=1..8", "--dim=m=1..8", "--strict"
    )


def test_loop_refuses_rows_that_differ(tmp_path):
    model = parse(
        """g (int64[2] ends, float[5] x) => (float[?,?] y) {
            y = Loop(two, yes) <body = step (int64 i, bool c) => (bool c2, float[?] row) {
                c2 = Identity(c) at = Unsqueeze(i, at0) end = Gather(ends, at) row = Slice(x, at0, end) }> }""",
        two=np.int64(2),
        **SMALL,
    )
    artifact = assert_matches(model, {"ends": np.int64([3, 3]), "x": noise(5)}, tmp_path)
    assert "differ in shape" in failure(artifact, {"ends": np.int64([3, 4]), "x": noise(5)}, tmp_path)


@pytest.mark.parametrize("bound", ["4", "1..6"])
def test_sequences_as_exporters_use_them(bound, tmp_path):
    model = parse(
        """g (float[n,3] x) => (float[?,?] stacked, float[?] joined, float[3] end) {
            parts = SplitToSequence<keepdims=0>(x) count = SequenceLength(parts) empty = SequenceEmpty()
            list = Loop(count, yes, empty)
            <body = step (int64 i, bool c, seq(float[3]) so_far) => (bool c2, seq(float[3]) more) {
                c2 = Identity(c) part = SequenceAt(parts, i) e = Exp(part) more = SequenceInsert(so_far, e) }>
            stacked = ConcatFromSequence<axis=1, new_axis=1>(list) joined = ConcatFromSequence<axis=0>(list)
            end = SequenceAt(list, minus_one) }""",
        minus_one=np.int64(-1),
        **SMALL,
    )
    assert_matches(model, {"x": noise(4, 3)}, tmp_path, f"--dim=n={bound}")


def test_list_operators(tmp_path):
    model = parse(
        """g (float[7] x) => (float[?] y) {
            parts = SplitToSequence(x, three) fewer = SequenceErase(parts, zero) more = SequenceInsert(fewer, x, one)
            mapped = SequenceMap(more) <body = each (float[?] a) => (float[?] b) { b = Neg(a) }>
            y = ConcatFromSequence<axis=0>(mapped) }""",
        three=np.int64(3),
        **SMALL,
    )
    assert_matches(model, {"x": noise(7)}, tmp_path)


@pytest.mark.parametrize(
    ("op", "gates", "extra"),
    [
        ("LSTM", 4, {"clip": 1.5}),
        ("LSTM", 4, {"input_forget": 1}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("GRU", 3, {}),
        (
            "RNN",
            1,
            {"activations": ["LeakyRelu", "HardSigmoid"], "activation_alpha": [0.1, 0.3], "activation_beta": [0.4]},
        ),
    ],
)
def test_recurrent_with_lengths(op, gates, extra, tmp_path):
    feeds = {"x": noise(6, 3, 4), "lengths": np.int32([6, 2, 4]), "h": noise(2, 3, 5)}
    weights = {"w": noise(2, gates * 5, 4) / 2, "r": noise(2, gates * 5, 5) / 2, "b": noise(2, gates * 10)}
    inputs = ["x", "w", "r", "b", "lengths", "h"]
    model = one_node(op, feeds, weights, inputs, outputs=2, hidden_size=5, direction="bidirectional", **extra)
    assert_matches(model, feeds, tmp_path)


def test_local_functions_with_attributes_and_defaults(tmp_path):
    model = parse(
        """g (float[5] x) => (float[5] y) { a = local.Twice<slope=0.5>(x) y = local.Leak(a) }
        <domain: "local", opset_import: ["": 18]>
        Leak <slope: float = 0.25> (v) => (r) { r = LeakyRelu<alpha: float = @slope>(v) }
        <domain: "local", opset_import: ["": 18, "local": 1]> Twice <slope> (v) => (r) {
            once = local.Leak<slope: float = @slope>(v) r = local.Leak<slope: float = @slope>(once) }"""
    )
    x = np.float32([-16, -1, 0, 1, 2])
    assert run(save(model, tmp_path), {"x": x}, tmp_path)[0].tolist() == [-1, -0.0625, 0, 1, 2]


def test_input_that_decides_an_axis(tmp_path):
    feeds = {"x": noise(2, 3), "axes": np.int64([1])}
    path = save(one_node("ReduceSum", feeds), tmp_path)
    np.testing.assert_allclose(run(path, feeds, tmp_path)[0], feeds["x"].sum(1, keepdims=True), rtol=1e-6)
    result = ingot("compile", path, "--target", "tape", "-o", tmp_path / "t", check=False)
    assert result.returncode == 3
    assert "--const axes=FILE" in result.stderr
    np.save(tmp_path / "axes.npy", feeds["axes"])
    tape = compile_model(path, "tape", tmp_path / "t", "--const", f"axes={tmp_path / 'axes.npy'}")
    assert run(tape, {"x": feeds["x"]}, tmp_path)[0].shape == (2, 1)


@pytest.mark.parametrize("length", [400, 1024, 257])
def test_long_fourier_transform(length, tmp_path):
    x = noise(2, length, 2)
    spectrum = np.fft.fft(x[..., 0].astype(np.float64) + 1j * x[..., 1])
    expected = np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)
    assert_matches(one_node("DFT", {"x": x}), {"x": x}, tmp_path, oracle=lambda *_: [expected])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,jk,kl", [(2, 3, 4), (4, 5), (5, 2)]),
        ("iij,k->ji", [(3, 3, 2), (4,)]),
    ],
)
def test_einsum(equation, shapes, tmp_path):
    feeds = {f"x{i}": noise(*shape) for i, shape in enumerate(shapes)}
    assert_matches(one_node("Einsum", feeds, equation=equation), feeds, tmp_path, oracle=reference)


def test_constant_indices_into_an_axis_of_any_size(tmp_path):
    model = parse("g (float[3,n] x) => (float y) { y = GatherElements<axis=1>(x, at) }", at=[[1], [-2], [3]])
    assert_matches(model, [{"x": noise(3, n)} for n in (4, 9)], tmp_path, "--dim=n=1..9")


def test_a_signal_shorter_than_its_window(tmp_path):
    model = parse("g (float[1,n,1] x) => (float y) { y = STFT(x, step, window) }", step=1, window=noise(16))
    with pytest.raises(RuntimeError, match="a size cannot be negative"):
        run(compile_model(save(model, tmp_path), "tape", tmp_path / "t"), {"x": noise(1, 3, 1)}, tmp_path)
