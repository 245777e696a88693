"""The operators of ai.onnx.ml, with random parameters, against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest

from tests.support.classical import as_tensors
from tests.support.graphs import assert_close, assert_matches, integers, noise, one_node, onnx_runtime, reference, save
from tests.support.ingot_cli import compile_model, ingot, run

FEATURES = 6
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]


def floats(*shape, seed=0):
    return noise(*shape, seed=seed).ravel().tolist()


def ml_node(op, x, outputs=1, **attributes):
    model = one_node(op, {"x": x}, outputs=outputs, domain="ai.onnx.ml", **attributes)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    return model


def assert_like_onnx_runtime(model, x, folder, target="tape"):
    artifact = compile_model(save(model, folder), target, folder / "artifact")
    for rows in (x, x[:1]):
        assert_close(run(artifact, {"x": rows}, folder), as_tensors(onnx_runtime(model, {"x": rows}), artifact))
    return artifact


def tree_rows(dtype=np.float32):
    """Many are equal to a threshold."""
    x = (integers(-4, 5, 300, FEATURES) / 2).astype(dtype)
    for start, value in enumerate([np.nan, np.inf, -np.inf, -0.0]):
        x.ravel()[start::23] = value
    return x


def trees(votes, ids, count=21, depth=7, modes=MODES, is_signed=True):
    """Attributes of uneven trees, whose leaves each vote for all of `ids`."""
    random = np.random.default_rng(count)
    nodes, leaves = [], []
    for tree in range(count):
        levels = [0]
        for node, level in enumerate(levels):
            if level < depth and random.random() < 0.8:
                split = (
                    random.choice(modes),
                    random.integers(FEATURES),
                    random.integers(-3, 4) / 2,
                    random.integers(2),
                )
                nodes.append((tree, node, *split, len(levels), len(levels) + 1))
                levels += [level + 1] * 2
            else:
                nodes.append((tree, node, "LEAF", 0, 0.0, 0, 0, 0))
                leaves += [(tree, node, k, random.normal() if is_signed else random.random() / count) for k in ids]
    names = [
        "treeids",
        "nodeids",
        "modes",
        "featureids",
        "values",
        "missing_value_tracks_true",
        "truenodeids",
        "falsenodeids",
    ]
    columns = [f"nodes_{name}" for name in names] + [
        f"{votes}_{name}" for name in ("treeids", "nodeids", "ids", "weights")
    ]
    return dict(zip(columns, [*zip(*nodes, strict=True), *zip(*leaves, strict=True)], strict=True))


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("targets", [1, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tree_regressor(aggregate, targets, dtype, tmp_path):
    x, attributes = tree_rows(dtype), trees("target", range(targets)) | {"base_values": floats(targets)}
    model = ml_node("TreeEnsembleRegressor", x, n_targets=targets, aggregate_function=aggregate, **attributes)
    assert_like_onnx_runtime(model, x, tmp_path)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_trees_with_a_transform(transform, tmp_path):
    x, shared = tree_rows(), {"post_transform": transform, "base_values": floats(4)}
    regressor = ml_node("TreeEnsembleRegressor", x, n_targets=4, **trees("target", range(4)), **shared)
    assert_like_onnx_runtime(regressor, x, tmp_path)
    assert_like_onnx_runtime(classifier([3, 9, 1, 2], **trees("class", range(4)), **shared), x, tmp_path)


def classifier(labels, **attributes):
    return ml_node("TreeEnsembleClassifier", tree_rows(), 2, classlabels_int64s=labels, **attributes)


@pytest.mark.parametrize("base", [{}, {"base_values": [-0.1]}])
@pytest.mark.parametrize(("is_signed", "transform"), [(False, "NONE"), (True, "NONE"), (True, "LOGISTIC")])
def test_trees_with_one_score_for_two_classes(is_signed, transform, base, tmp_path):
    model = classifier([5, 7], post_transform=transform, **trees("class", [0], is_signed=is_signed), **base)
    assert_like_onnx_runtime(model, tree_rows(), tmp_path)


def test_trees_with_two_scores_for_two_classes(tmp_path):
    """ONNX Runtime's label contradicts its scores here. ONNX's reference treats NaN differently."""
    model = classifier([5, 7], post_transform="SOFTMAX", base_values=floats(2), **trees("class", [0, 1]))
    assert_matches(model, {"x": np.nan_to_num(tree_rows())}, tmp_path, oracle=reference)


@pytest.mark.parametrize(
    "model",
    [
        classifier([0, 1], **trees("class", [1])),
        classifier([0, 1], base_values=floats(2), **trees("class", [0])),
        ml_node("TreeEnsembleRegressor", tree_rows(), n_targets=1, post_transform="LOGISTIC", **trees("target", [0])),
    ],
)
def test_trees_on_which_runtimes_differ_are_refused(model, tmp_path):
    result = ingot("inspect", save(model, tmp_path), check=False)
    assert (result.returncode, "runtimes differ" in result.stderr) == (3, True)


@pytest.mark.parametrize("target", ["tape", "native"])
def test_deep_forest_with_named_classes_and_a_zip_map(target, tmp_path):
    names = ["setosa", 'a "b"', "字"]
    attributes = trees("class", range(3), count=9, depth=16, modes=MODES[:1], is_signed=False)
    model = ml_node("TreeEnsembleClassifier", tree_rows(), 2, classlabels_strings=names, **attributes)
    model.graph.node.append(
        onnx.helper.make_node("ZipMap", ["y1"], ["z"], domain="ai.onnx.ml", classlabels_strings=names)
    )
    model.graph.output[1].name = "z"
    artifact = assert_like_onnx_runtime(model, tree_rows(), tmp_path, target)
    label, scores = json.loads(ingot("inspect", artifact, "--json").stdout)["outputs"]
    assert label["labels"] == scores["column_labels"] == names


def test_trees_with_a_cycle_are_refused(tmp_path):
    attributes = trees("target", [0])
    attributes["nodes_truenodeids"] = [0] * len(attributes["nodes_truenodeids"])
    model = ml_node("TreeEnsembleRegressor", tree_rows(), n_targets=1, **attributes)
    assert ingot("inspect", save(model, tmp_path), check=False).returncode == 2


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("count", [2, 5])
def test_linear_models(count, transform, tmp_path):
    x = noise(40, FEATURES)
    attributes = {"coefficients": floats(count, FEATURES), "intercepts": floats(count), "post_transform": transform}
    labels = [3 * k + 1 for k in range(count)]
    assert_like_onnx_runtime(ml_node("LinearClassifier", x, 2, classlabels_ints=labels, **attributes), x, tmp_path)
    assert_like_onnx_runtime(ml_node("LinearRegressor", x, targets=count, **attributes), x, tmp_path)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("has_probabilities", [False, True])
def test_support_vector_machines(kernel, classes, has_probabilities, tmp_path):
    x, pairs, vectors = noise(40, FEATURES), classes * (classes - 1) // 2, 5 * classes
    shared = {"kernel_type": kernel, "kernel_params": [0.2, 0.5, 3.0], "support_vectors": floats(vectors, FEATURES)}
    own = {"coefficients": floats(classes - 1, vectors), "rho": floats(pairs), "vectors_per_class": [5] * classes}
    own |= {"prob_a": floats(pairs, seed=1), "prob_b": floats(pairs, seed=2)} if has_probabilities else {}
    model = ml_node("SVMClassifier", x, 2, classlabels_ints=range(5, 5 + classes), **shared, **own)
    assert_like_onnx_runtime(model, x, tmp_path)
    own = {"coefficients": floats(vectors), "rho": [0.25], "n_supports": vectors, "one_class": int(classes == 2)}
    assert_like_onnx_runtime(ml_node("SVMRegressor", x, **shared, **own), x, tmp_path)


HOLES = np.where(integers(0, 4, 9, FEATURES) == 0, np.nan, noise(9, FEATURES)).astype(np.float32)
WHOLE = integers(-1, 5, 9, FEATURES)


@pytest.mark.parametrize(
    ("op", "x", "attributes"),
    [
        ("Scaler", noise(9, FEATURES), {"offset": floats(FEATURES), "scale": floats(FEATURES, seed=1)}),
        ("Scaler", WHOLE, {"offset": [0.5], "scale": [3.0]}),
        ("Imputer", HOLES, {"imputed_value_floats": floats(FEATURES), "replaced_value_float": np.nan}),
        ("Imputer", WHOLE, {"imputed_value_int64s": [70], "replaced_value_int64": -1}),
        *(("Normalizer", noise(9, FEATURES), {"norm": norm}) for norm in ("MAX", "L1", "L2")),
        ("Binarizer", noise(9, FEATURES), {"threshold": 0.3}),
        ("OneHotEncoder", WHOLE, {"cats_int64s": [4, 0, 2]}),
        ("LabelEncoder", WHOLE, {"keys_int64s": [4, 0], "values_floats": [0.5, 7.0], "default_float": 9.0}),
        ("LabelEncoder", WHOLE, {"keys_int64s": [4, 0], "values_strings": ["four", "none"]}),
        ("CategoryMapper", WHOLE, {"cats_int64s": [4, 0], "cats_strings": ["four", "none"], "default_string": "?"}),
        ("FeatureVectorizer", WHOLE, {"inputdimensions": [8]}),
    ],
)
def test_steps_of_a_pipeline(op, x, attributes, tmp_path):
    assert_like_onnx_runtime(ml_node(op, x, **attributes), x, tmp_path)
