"""The operators of ai.onnx.ml, one at a time."""

import functools

import numpy as np
import pytest
from onnx import helper, numpy_helper

import tallow
from oracles import check, floats, ints, one_node_model, reference, strings

DOMAIN = "ai.onnx.ml"
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
# Few enough that inputs often meet thresholds.
LEVELS = np.float32([-np.inf, -1, -0.0, 0, 0.5, 1, np.inf, np.nan])

compare = functools.partial(check, domain=DOMAIN, opset=3)


def model_of(op, x, *, opset=3, outputs=("y",), **attributes):
    node = helper.make_node(op, ["x0"], outputs, domain=DOMAIN, **attributes)
    return one_node_model(node, {"x0": x}, opset, fed=["x0"], dynamic=True).SerializeToString()


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("shape", [(3,), (4, 3)])
def test_scaling(rng, dtype, shape):
    x = (3 * floats(rng, *shape)).astype(dtype)
    compare("Scaler", x, offset=[1.0, 2.0, 3.0], scale=[0.5, -1.0, 2.0])
    compare("Scaler", x, offset=[1.0], scale=[0.5])
    for norm in ("MAX", "L1", "L2"):
        compare("Normalizer", x, norm=norm)
        compare("Normalizer", 0 * x, norm=norm)


def test_replacing():
    x = np.float32([[1, np.nan, 3], [np.nan, 3, 0.5]])
    compare("Imputer", x, imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=np.nan)
    compare("Imputer", x, imputed_value_floats=[7.0], replaced_value_float=3.0)
    compare("Imputer", ints(1, 2, 1), imputed_value_int64s=[5], replaced_value_int64=1)
    compare("Binarizer", np.float32([0, 1, 2]), threshold=1.0)
    compare("Binarizer", ints(-1, 0, 1), threshold=-0.5, oracle=[ints(0, 1, 1)])


def test_selecting(rng):
    compare("ArrayFeatureExtractor", floats(rng, 2, 3, 4), ints(3, 0).reshape(2, 1))
    compare("ArrayFeatureExtractor", strings("a", "b", "c"), ints(2, 2, 0))
    compare("FeatureVectorizer", floats(rng, 2, 3), floats(rng, 2, 2), inputdimensions=[2, 4])
    compare("FeatureVectorizer", ints(1, 2), inputdimensions=[3])


def test_encoding():
    words, numbers = strings("b", "", "z", "a"), ints(7, 1, -1, 5)
    for x in (words, numbers):
        compare("CategoryMapper", x, cats_strings=["a", "b", ""], cats_int64s=[5, 7, 9])
        compare("LabelEncoder", x, opset=1, classes_strings=["a", "b"], default_int64=4)
    compare("OneHotEncoder", words.reshape(2, 2), cats_strings=["a", "b"])
    compare("OneHotEncoder", numbers.astype(np.float32), cats_int64s=[5, 7, -1])
    compare("LabelEncoder", words, keys_strings=["a", "b"], values_floats=[0.5, 2.0])
    compare("LabelEncoder", LEVELS, opset=4, keys_floats=[0.0, np.nan], values_strings=["0", "?"])
    tensors = {"keys_tensor": tensor([1, 1], np.int16), "values_tensor": tensor([2, 3], np.int32)}
    compare("LabelEncoder", np.int16([1, 0]), opset=4, oracle=[np.int32([3, -1])], **tensors)


def test_an_unknown_category_can_be_an_error():
    x = strings("a", "z")
    with pytest.raises(tallow.InputError, match='OneHotEncoder "y": unknown category "z"'):
        tallow.run(model_of("OneHotEncoder", x, cats_strings=["a"], zeros=0), {"x0": x})


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_models(rng, transform):
    x = floats(rng, 5, 4)
    weights = floats(rng, 3, 4) * np.float32([[1], [0], [1]])
    settings = {"coefficients": weights.ravel(), "intercepts": [1.0, 0.0, -1.0]}
    settings["post_transform"] = transform
    compare("LinearRegressor", x, targets=3, **settings)
    compare("LinearClassifier", x[0], outputs=2, classlabels_strings=["a", "b", "c"], **settings)
    settings |= {"coefficients": weights[0], "intercepts": [0.5], "classlabels_ints": [4, 9]}
    compare("LinearClassifier", x, outputs=2, oracle=reference, **settings)


def test_probit():
    x = np.float32([[0.01, 0.3], [0.6, 0.999]])
    compare("LinearRegressor", x, targets=2, coefficients=[1.0, 0, 0, 1], post_transform="PROBIT")


def test_linear_support_vector_machines(rng):
    x = floats(rng, 5, 4)
    settings = {"rho": [0.5], "kernel_params": [0.0] * 3}
    compare("SVMRegressor", x, coefficients=floats(rng, 4), n_supports=0, one_class=1, **settings)
    settings |= {"classlabels_ints": [3, 2, 1], "outputs": 2}
    compare("SVMClassifier", x, coefficients=floats(rng, 12), **settings)


def test_a_radial_kernel_is_accurate_far_from_the_origin(rng):
    x, vectors = 1000 + floats(rng, 2, 3, 4)
    settings = {"kernel_type": "RBF", "kernel_params": [0.3, 0, 0], "rho": [0.0], "n_supports": 3}
    compare("SVMRegressor", x, support_vectors=vectors.ravel(), coefficients=[1.0] * 3, **settings)


def random_trees(rng, count, targets, *, features=4, depth=4, prefix="target"):
    """The attributes of trees with every kind of test, and leaves at any level."""
    nodes, votes = [], []
    for tree in range(count):
        pending = [0]
        while pending:
            node = pending.pop()
            is_leaf = node >= 2**depth - 1 or (node and rng.random() < 1 / 5)
            mode = "LEAF" if is_leaf else str(rng.choice(MODES))
            children = [0, 0] if is_leaf else [2 * node + 1, 2 * node + 2]
            test = [rng.integers(features), rng.choice(LEVELS[:-1]), rng.integers(2)]
            nodes.append([tree, node, mode, *test, *children])
            if is_leaf:
                chosen = rng.permutation(targets)[: rng.integers(1, targets + 1)]
                votes += [[tree, node, target, rng.normal()] for target in chosen]
            else:
                pending += children
    node_names = ["treeids", "nodeids", "modes", "featureids", "values"]
    node_names += ["missing_value_tracks_true", "truenodeids", "falsenodeids"]
    names = [f"nodes_{name}" for name in node_names]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, [*zip(*nodes, strict=True), *zip(*votes, strict=True)], strict=True))


@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("count", [3, 11])
def test_tree_regressor(rng, aggregate, count):
    trees = random_trees(rng, count, 3) | {"n_targets": 3, "aggregate_function": aggregate}
    compare("TreeEnsembleRegressor", rng.choice(LEVELS, (150, 4)), **trees)
    x = rng.choice(LEVELS, (2, 4)).astype(np.float64)
    compare("TreeEnsembleRegressor", x, base_values=[1.0, 2.0, 3.0], **trees)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_tree_classifier(rng, transform):
    trees = random_trees(rng, 9, 3, prefix="class") | {"post_transform": transform}
    x = rng.integers(-1, 2, (20, 4))
    compare("TreeEnsembleClassifier", x, outputs=2, classlabels_strings=["a", "b", "c"], **trees)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
def test_two_classes_with_one_score(rng, transform):
    trees = random_trees(rng, 9, 1, prefix="class") | {"post_transform": transform}
    x = rng.choice(LEVELS, (20, 4))
    compare("TreeEnsembleClassifier", x, outputs=2, classlabels_int64s=[4, 9], **trees)


def test_sums_do_not_depend_on_threads_or_on_other_rows(rng):
    x = floats(rng, 70, 4)
    trees = random_trees(rng, 600, 2, depth=2) | {"n_targets": 2}
    compare("TreeEnsembleRegressor", x, **trees)
    model = model_of("TreeEnsembleRegressor", x, **trees)
    alone = tallow.run(model, {"x0": x}, threads=1)["y"]
    for rows in (70, 1, 0):
        shared = tallow.run(model, {"x0": x[:rows]}, threads=3)["y"]
        np.testing.assert_array_equal(shared, alone[:rows])


def chain(length):
    """One tree, whose leaf number says which of its features is the first positive one."""
    return {
        "nodes_featureids": range(length),
        "nodes_modes": tensor([0] * length, np.uint8),
        "nodes_splits": tensor([0] * length, np.float32),
        "nodes_truenodeids": range(1, length + 1),
        "nodes_trueleafs": [0] * (length - 1) + [1],
        "nodes_falsenodeids": range(length),
        "nodes_falseleafs": [1] * length,
        "leaf_targetids": [0] * (length + 1),
        "leaf_weights": tensor(range(length + 1), np.float32),
        "tree_roots": [0],
        "n_targets": 1,
        "opset": 5,
    }


def test_a_very_deep_tree_over_very_wide_rows():
    length = 50_000
    x = np.zeros((3, length), np.float32)
    x[0, 7] = x[1, -1] = 1
    y = tallow.run(model_of("TreeEnsemble", x, **chain(length)), {"x0": x})["y"]
    assert y.ravel().tolist() == [7, length - 1, length]


@pytest.mark.parametrize("missing", [0, 1])
def test_membership(rng, missing):
    trees = chain(2) | {
        "nodes_modes": tensor([6, 6], np.uint8),
        "membership_values": tensor([1, -1, 0.5, 1, np.nan, np.inf, np.nan], np.float32),
        "nodes_missing_value_tracks_true": [missing] * 2,
    }
    compare("TreeEnsemble", rng.choice(LEVELS, (99, 2)), oracle=reference, **trees)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_trueleafs": [0, 0], "nodes_truenodeids": [1, 0]}, "cycle"),
        ({"nodes_truenodeids": [2, 0]}, "no node 2"),
        ({"nodes_falsenodeids": [0, -1]}, "no leaf -1"),
        ({"tree_roots": [2]}, "no node 2"),
        ({"nodes_featureids": [0, -1]}, "feature -1"),
        ({"leaf_targetids": [0, 1, 0]}, "target 1"),
        ({"nodes_falseleafs": [1]}, "nodes_falseleafs has 1 elements; expected 2"),
        ({"nodes_modes": tensor([0, 7], np.uint8)}, "unknown mode 7"),
        ({"nodes_modes": tensor([0, 6], np.uint8)}, "fewer sets"),
        ({"n_targets": 0}, "0 targets"),
    ],
)
def test_faulty_trees_are_diagnosed(change, message):
    model = model_of("TreeEnsemble", np.zeros((1, 2), np.float32), **chain(2) | change)
    (diagnostic,) = tallow.infer_shapes(model).diagnostics
    assert diagnostic.op == "TreeEnsemble"
    assert message in diagnostic.message


def test_a_child_must_be_in_its_tree(rng):
    trees = random_trees(rng, 3, 1)
    trees["nodes_truenodeids"] = [99] * len(trees["nodes_modes"])
    with pytest.raises(tallow.ModelError, match="has no node 99"):
        tallow.Session(model_of("TreeEnsembleRegressor", floats(rng, 1, 4), n_targets=1, **trees))


def test_too_few_features_are_an_error():
    x = np.zeros((1, 2), np.float32)
    with pytest.raises(tallow.InputError, match="fewer features than the trees use: 2 and 3"):
        tallow.run(model_of("TreeEnsemble", x, **chain(3)), {"x0": x})
