"""One language for tensor shapes: ONNX models, contracts and einops.

analysis = dimwise.analyze("model.onnx", dims={"batch": (1, 8)})
analysis.values["logits"].shape, analysis.conditions, analysis.accepts(seq=600)
analysis.guard().check(feeds)

dimwise.match("b (h p) w", x, p=4)["h"]
dimwise.rearrange(x, "b c h w -> b h w c")
"""

# The typing module would take longer to import than this one.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from ._analysis import Analysis as Analysis
    from ._analysis import analyze as analyze
    from ._arrays import DLArray as DLArray
    from ._contracts import Match as Match
    from ._contracts import contract as contract
    from ._contracts import match as match
    from ._contracts import set_contract_checks as set_contract_checks
    from ._convert import Convert as Convert
    from ._deploy import config as config
    from ._deploy import diff as diff
    from ._einops import asnumpy as asnumpy
    from ._einops import einsum as einsum
    from ._einops import pack as pack
    from ._einops import parse_shape as parse_shape
    from ._einops import rearrange as rearrange
    from ._einops import rearrange_into as rearrange_into
    from ._einops import reduce as reduce
    from ._einops import repeat as repeat
    from ._einops import set_thread_limit as set_thread_limit
    from ._einops import thread_limit as thread_limit
    from ._einops import unpack as unpack
    from ._errors import ArgumentError as ArgumentError
    from ._errors import ArgumentTypeError as ArgumentTypeError
    from ._errors import EinopsError as EinopsError
    from ._errors import Error as Error
    from ._errors import FileError as FileError
    from ._errors import MissingFileError as MissingFileError
    from ._errors import ModelError as ModelError
    from ._errors import OutOfMemoryError as OutOfMemoryError
    from ._errors import PatternError as PatternError
    from ._errors import ShapeError as ShapeError
    from ._errors import UnknownNameError as UnknownNameError
    from ._guard import Bindings as Bindings
    from ._guard import Guard as Guard
    from ._model import __version__ as __version__
    from ._onnx import infer_shapes as infer_shapes
    from ._onnx import infer_shapes_path as infer_shapes_path
    from ._options import Options as Options
    from ._policy import Policy as Policy
    from ._results import Change as Change
    from ._results import Condition as Condition
    from ._results import Config as Config
    from ._results import Cost as Cost
    from ._results import Diagnostic as Diagnostic
    from ._results import Diff as Diff
    from ._results import ElementLimit as ElementLimit
    from ._results import Evidence as Evidence
    from ._results import Explanation as Explanation
    from ._results import Figure as Figure
    from ._results import FlagCase as FlagCase
    from ._results import MemoryFit as MemoryFit
    from ._results import Nearest as Nearest
    from ._results import NodeCount as NodeCount
    from ._results import Peak as Peak
    from ._results import PolicyViolation as PolicyViolation
    from ._results import RewriteSummary as RewriteSummary
    from ._results import Samples as Samples
    from ._results import ShapeCase as ShapeCase
    from ._results import Symbol as Symbol
    from ._results import TraceStep as TraceStep
    from ._results import Unknown as Unknown
    from ._results import Value as Value
    from ._rewrite import Rewrite as Rewrite
    from ._rewrite import annotate as annotate
    from ._rewrite import fix as fix
    from ._rewrite import fold as fold
    from ._rewrite import free as free
    from ._rules import Claim as Claim
    from ._rules import Formula as Formula
    from ._rules import Node as Node
else:
    import _thread
    import os as _os

    # A fork waits for an import, or the child would wait for a thread that it does not have.
    _importing = _thread.RLock()
    if hasattr(_os, "register_at_fork"):
        _os.register_at_fork(
            before=_importing.acquire,
            after_in_parent=_importing.release,
            after_in_child=_importing.release,
        )

    # A name is imported on its first use, so that nobody loads a library that they do not need.
    _NAMES = {
        "_analysis": ["Analysis", "analyze"],
        "_contracts": ["Match", "contract", "match", "set_contract_checks"],
        "_convert": ["Convert"],
        "_deploy": ["config", "diff"],
        "_einops": [
            "asnumpy",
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
            "EinopsError",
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
            "Change",
            "Condition",
            "Config",
            "Cost",
            "Diagnostic",
            "Diff",
            "ElementLimit",
            "Evidence",
            "Explanation",
            "Figure",
            "FlagCase",
            "MemoryFit",
            "Nearest",
            "NodeCount",
            "Peak",
            "PolicyViolation",
            "RewriteSummary",
            "Samples",
            "ShapeCase",
            "Symbol",
            "TraceStep",
            "Unknown",
            "Value",
        ],
        "_rewrite": ["Rewrite", "annotate", "fix", "fold", "free"],
        "_rules": ["Claim", "Formula", "Node"],
    }
    _HOMES = {name: home for home, names in _NAMES.items() for name in names}

    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dimwise' has no attribute {name!r}")
        from importlib import import_module

        with _importing:
            value = globals()[name] = getattr(import_module(f"dimwise.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
