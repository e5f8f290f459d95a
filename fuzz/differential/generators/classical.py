"""The operators of ai.onnx.ml, and those on strings."""

from typing import Any

from fuzz.differential.draw import FLOAT, Draw
from fuzz.differential.generators.operands import MICROSOFT, like
from fuzz.differential.registry import generator

_ML = "ai.onnx.ml"
_STRINGS = ("object",)


def _labels(g: Draw, count: int, integers: str) -> dict[str, Any]:
    if g.chance(0.5):
        return {integers: list(range(count))}
    return {"classlabels_strings": list("abcde"[:count])}


@generator("Binarizer", "Imputer", "Normalizer", "Scaler", weight=0.5)
def scale_features(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, (1, 2 if op == "Normalizer" else 3))
    each = [1.0] * g.pick(1, x.dims[min(1, x.rank - 1)].fixed or 1)
    attributes: dict[str, dict[str, Any]] = {
        "Imputer": {"imputed_value_floats": each},
        "Normalizer": {"norm": "L1"},
        "Scaler": {"scale": each, "offset": each},
    }
    g.op(op, x, domain=_ML, **attributes.get(op, {}))


@generator("CategoryMapper", "LabelEncoder", "OneHotEncoder", weight=0.4)
def encode(g: Draw, op: str) -> None:
    values: dict[str, Any] = {"values_strings": ["a"], "values_floats": [1.0], "values_int64s": [1]}
    kind = g.pick(*values)
    attributes: dict[str, dict[str, Any]] = {
        "CategoryMapper": {"cats_int64s": [1], "cats_strings": ["a"]},
        "LabelEncoder": {"keys_int64s": [1], kind: values[kind]},
        "OneHotEncoder": {"cats_int64s": list(range(g.between(1, 3)))},
    }
    g.op(op, g.tensor(("int64",), (0, 3)), domain=_ML, **attributes[op])


@generator("ArrayFeatureExtractor", "FeatureVectorizer", weight=0.4)
def select_features(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, (1, 3))
    if op == "FeatureVectorizer":
        other = like(g, x.dtype, [x.dims[0] if x.rank > 1 else 1, g.extent()])
        g.op(op, x, other, domain=_ML, inputdimensions=[g.between(1, 3), g.between(1, 3)])
    else:
        g.op(op, x, g.weight([2, 1][: g.between(0, 2)], "int64", (0, 2)), domain=_ML)


@generator("LinearClassifier", "LinearRegressor", weight=0.4)
def linear(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, (1, 2))
    rows = g.between(1, 3)
    attributes: dict[str, Any] = {"intercepts": [0.0] * rows, "domain": _ML}
    attributes["coefficients"] = [1.0] * (rows * max(1, *x.dims[-1].sizes))
    if op == "LinearRegressor":
        g.op(op, x, targets=rows, **attributes)
    else:
        g.ops(
            op,
            x,
            outputs=2,
            **attributes,
            **_labels(g, max(rows, 2), "classlabels_ints"),
        )


@generator("SVMClassifier", "SVMRegressor", weight=0.4)
def support_vectors(g: Draw, op: str) -> None:
    width, classes = g.between(1, 3), g.between(2, 4)
    x = g.input("float32", [g.extent(), width][g.between(0, 1) :])
    pairs = [0.5] * (classes * (classes - 1) // 2)
    has_vectors = g.chance(0.7)
    attributes: dict[str, Any] = {
        "rho": pairs,
        "kernel_params": [1.0, 0.0, 3.0],
        "domain": _ML,
    }
    if has_vectors:
        attributes |= {
            "support_vectors": [1.0] * (classes * width),
            "kernel_type": "RBF",
        }
    if op == "SVMRegressor":
        attributes |= {
            "rho": [0.5],
            "coefficients": [1.0] * (classes if has_vectors else width),
        }
        g.op(op, x, n_supports=classes * has_vectors, **attributes)
        return
    attributes["coefficients"] = [1.0] * (classes * (classes - 1 if has_vectors else width))
    attributes["vectors_per_class"] = [1] * classes if has_vectors else None
    attributes["prob_a"] = attributes["prob_b"] = g.maybe(pairs)
    attributes["post_transform"] = g.pick(None, "LOGISTIC", "SOFTMAX")
    g.ops(op, x, outputs=2, **attributes, **_labels(g, classes, "classlabels_ints"))


@generator("TreeEnsembleClassifier", "TreeEnsembleRegressor", weight=0.4)
def trees(g: Draw, op: str) -> None:
    x = g.tensor(("float32", "float64", "int64"), (1, 2))
    leaf = "class" if op == "TreeEnsembleClassifier" else "target"
    attributes: dict[str, Any] = {
        "domain": _ML,
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [g.between(0, 2), 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [0.0] * 3,
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        f"{leaf}_treeids": [0, 0],
        f"{leaf}_nodeids": [1, 2],
        f"{leaf}_ids": [0, 0],
        f"{leaf}_weights": [0.5, 1.0],
    }
    if leaf == "target":
        g.op(op, x, n_targets=g.between(1, 3), **attributes)
    else:
        g.ops(
            op,
            x,
            outputs=2,
            **attributes,
            **_labels(g, g.between(2, 3), "classlabels_int64s"),
        )


@generator("ZipMap", weight=0.1)
def zip_map(g: Draw, op: str) -> None:
    x = g.input("float32", [g.extent(), 3][g.between(0, 1) :])
    g.op(op, x, domain=_ML, **_labels(g, 3, "classlabels_int64s"))


@generator("RegexFullMatch", "StringConcat", "StringSplit", since=20, weight=0.4)
def strings(g: Draw, op: str) -> None:
    x = g.tensor(_STRINGS, (0, 3))
    if op == "StringSplit":
        g.ops(op, x, outputs=2, maxsplit=g.maybe(g.between(0, 2)), delimiter=g.maybe(" "))
    elif op == "StringConcat":
        g.op(op, x, g.input(x.dtype, [g.pick(1, g.extent()) for _ in range(g.between(0, 2))]))
    else:
        g.op(op, x, pattern="a.*")


@generator(
    "StringNormalizer",
    "TfIdfVectorizer",
    "Tokenizer",
    "MurmurHash3",
    since=10,
    weight=0.5,
)
def words(g: Draw, op: str) -> None:
    x = g.tensor(_STRINGS, 1 if op == "StringNormalizer" else (1, 2))
    attributes: dict[str, dict[str, Any]] = {
        "StringNormalizer": {"stopwords": g.maybe(["a"]), "locale": "C"},
        "TfIdfVectorizer": {
            "min_gram_length": 1,
            "max_gram_length": 1,
            "max_skip_count": 0,
            "mode": "TF",
            "ngram_counts": [0],
            "ngram_indexes": [g.between(1, 3), 0],
            "pool_strings": ["a", "b"],
        },
        "Tokenizer": {
            "mark": g.between(0, 1),
            "mincharnum": 1,
            "pad_value": "#",
            "separators": [" "],
            "domain": MICROSOFT,
        },
        "MurmurHash3": {"positive": g.flag(), "domain": MICROSOFT},
    }
    g.op(op, x, **attributes[op])
