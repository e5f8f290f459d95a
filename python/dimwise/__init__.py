"""One language for tensor shapes: ONNX models, contracts and einops.

analysis = dimwise.analyze("model.onnx", dims={"batch": (1, 8)})
analysis.values["logits"].shape, analysis.conditions, analysis.accepts(seq=600)
analysis.guard().check(feeds)

dimwise.match("b (h p) w", x, p=4)["h"]
dimwise.rearrange(x, "b c h w -> b h w c")
"""

# A name is imported on its first use, so that nobody loads a library that they have no need of.
# __init__.pyi has the same names for type checkers.
_NAMES = {
    "_analysis": ["Analysis", "analyze"],
    "_contracts": ["Match", "contract", "match"],
    "_einops": [
        "einsum",
        "pack",
        "parse_shape",
        "rearrange",
        "rearrange_into",
        "reduce",
        "repeat",
        "set_thread_limit",
        "thread_limit",
        "unpack",
    ],
    "_errors": [
        "ArgumentError",
        "ArgumentTypeError",
        "Error",
        "FileError",
        "MissingFileError",
        "ModelError",
        "OutOfMemoryError",
        "PatternError",
        "ShapeError",
        "UnknownNameError",
    ],
    "_guard": ["Bindings", "Guard"],
    "_arrays": ["DLArray"],
    "_model": ["__version__"],
    "_onnx": ["infer_shapes", "infer_shapes_path"],
    "_options": ["Options"],
    "_policy": ["Policy"],
    "_results": [
        "Condition",
        "Cost",
        "Diagnostic",
        "Explanation",
        "Figure",
        "MemoryFit",
        "Nearest",
        "NodeCount",
        "Peak",
        "PolicyViolation",
        "RewriteSummary",
        "ShapeCase",
        "Symbol",
        "TraceStep",
        "Unknown",
        "Value",
    ],
    "_rewrite": ["Rewrite", "annotate", "fix", "fold"],
    "_rules": ["Claim", "Formula", "Node"],
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'dimwise' has no attribute {name!r}")
    from importlib import import_module

    value = globals()[name] = getattr(import_module(f"dimwise.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
