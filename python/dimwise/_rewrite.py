"""Writing what an analysis knows back into a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, SupportsIndex, Unpack

from . import _model
from ._analysis import Analysis, refusal
from ._arguments import Path, encoded, entries, file_name, integer, items
from ._options import Options, Settings
from ._origin import Origin
from ._results import Diagnostic, RewriteSummary
from ._source import Model, read_source, title_of

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class How:
    """The options of a rewrite as the extension module reads them."""

    output: bytes | None
    trust_names: bool
    renames: dict[bytes, bytes]
    checks: bool
    tolerate_errors: bool = False
    static: bool = False
    max_constant_bytes: int | None = None


@dataclass(frozen=True)
class Axes:
    """What `free` is to free, as the extension module reads it."""

    input_shapes: dict[bytes, list[bytes]]
    output_shapes: dict[bytes, list[bytes]]
    exported_at: dict[bytes, int]
    keep: list[bytes]


NamedShapes = Mapping[str, Iterable[SupportsIndex | str | None]]
Rewriter = Callable[[bytes, bool, Settings, How], _model.Rewrite]


class Rewrite:
    """A model that `annotate`, `fix`, `free` or `fold` has rewritten.

    It holds a copy of the weights that lie within the model's file, so that file may be
    overwritten. One that was given an `output` instead keeps both files open, and needs only one of
    them to stay as it is.
    """

    analysis: Analysis
    """Of the original, under the options."""
    summary: RewriteSummary
    diagnostics: tuple[Diagnostic, ...]
    """Those of the analysis, those of the rewrite, and those of writing to `output`."""

    def __init__(self, native: _model.Rewrite, origin: Origin) -> None:
        """Use `annotate`, `fix`, `free` or `fold`."""
        self._native = native
        self.analysis = Analysis(origin)
        self.summary = native.summary()
        self.diagnostics = native.diagnostics()
        if not native.ok():
            raise refusal(self.analysis, self.diagnostics)

    def save(self, path: Path) -> tuple[Diagnostic, ...]:
        """Replaces the file, or the link, at once or not at all. It may be the original.

        External data is copied if the folder is another. The result has notes on what was copied,
        and warnings on what could not be.
        """
        return self._native.save(file_name(path, "the output's path"))

    def to_bytes(self) -> bytes:
        """The serialized model. Its external data stays where it is."""
        return self._native.serialized()

    def to_proto(self) -> onnx.ModelProto:
        """The model as an `onnx.ModelProto`. This needs the onnx package."""
        import onnx

        return onnx.load_model_from_string(self.to_bytes())

    def __repr__(self) -> str:
        return repr(self.summary)


def _rewrite(
    rewriter: Rewriter,
    model: Model,
    output: Path | None,
    options: Options,
    rename: Mapping[str, str] | None,
    max_constant_bytes: int | None = None,
    /,
    **flags: bool,
) -> Rewrite:
    settings = Settings(options)
    how = How(
        None if output is None else file_name(output, "the output's path"),
        renames={encoded(old): encoded(new) for old, new in entries(rename, "rename")},
        max_constant_bytes=max_constant_bytes,
        **{name: bool(flag) for name, flag in flags.items()},
    )
    source = read_source(model)
    native = rewriter(*source, settings, how)
    settings.forget_policy()
    return Rewrite(native, Origin(native.analysis(), settings, title_of(*source)))


def annotate(
    model: Model,
    output: Path | None = None,
    *,
    trust_names: bool = False,
    checks: bool = True,
    rename: Mapping[str, str] | None = None,
    tolerate_errors: bool = False,
    **options: Unpack[Options],
) -> Rewrite:
    """States the type and the shape of every value as value_info, with formulas for dynamic sizes.

    `model` and the options are those of `analyze`. The result is saved to `output`, if that is
    given, and the weights then stream from file to file. A model with errors raises ModelError,
    unless `tolerate_errors` asks for what is known.

    The result behaves as the original on any input, unless the options rule that input out; then
    it fails, or without `checks`, may give anything. `trust_names` rules out axes of one name that
    differ, and sizes of 0 other than those of caches. `rename` writes other names for input sizes.
    """
    flags = {"trust_names": trust_names, "checks": checks, "tolerate_errors": tolerate_errors}
    return _rewrite(_model.annotate, model, output, options, rename, **flags)


def fix(
    model: Model,
    output: Path | None = None,
    *,
    trust_names: bool = False,
    checks: bool = True,
    rename: Mapping[str, str] | None = None,
    static: bool = False,
    max_constant_bytes: SupportsIndex | None = None,
    **options: Unpack[Options],
) -> Rewrite:
    """Makes the single sizes in `dims` and `input_shapes` constants, and updates every shape.

    The arguments are those of `annotate`. Sizes that the model cannot run raise ShapeError, whose
    `nearest` has the closest that it can, and nothing is written.

    With `static`, every shape becomes a number or ModelError says why not, inputs whose `values`
    are given go, and what follows from constants is computed, up to `max_constant_bytes` a tensor.
    """
    most = None if max_constant_bytes is None else integer(max_constant_bytes, "max_constant_bytes")
    flags = {"trust_names": trust_names, "checks": checks, "static": static}
    return _rewrite(_model.fix, model, output, options, rename, most, **flags)


def _named_shapes(shapes: NamedShapes | None, what: str) -> dict[bytes, list[bytes]]:
    def text(size: object) -> bytes:
        if isinstance(size, str):
            return encoded(size, what)
        return b"%d" % (-1 if size is None else integer(size, f"each size in {what}"))

    return {
        encoded(name): [text(size) for size in items(shape, f"the shape of {name!r}")]
        for name, shape in entries(shapes, what)
    }


def free(
    model: Model,
    output: Path | None = None,
    *,
    input_shapes: NamedShapes | None = None,
    output_shapes: NamedShapes | None = None,
    exported_at: Mapping[str, SupportsIndex] | None = None,
    keep: str | Iterable[str] = (),
    runtime: str | None = None,
    freeze_initializers: bool = False,
) -> Rewrite:
    """Makes the batch dynamic, or else the axes that have a name in `input_shapes`.

    For each sample, the result gives what the original gives for that sample alone. A height, a
    width or a length is freed only where the graph forces the answer; `output_shapes` and the nodes
    to `keep` decide what it leaves open. `exported_at` has the true sizes of axes that were only
    renamed to be dynamic. A model that cannot be freed raises ModelError, and nothing is written.
    """
    axes = Axes(
        _named_shapes(input_shapes, "input_shapes"),
        _named_shapes(output_shapes, "output_shapes"),
        {encoded(name): integer(size, name) for name, size in entries(exported_at, "exported_at")},
        [
            encoded(node, "keep")
            for node in ([keep] if isinstance(keep, str) else items(keep, "keep"))
        ],
    )

    def rewriter(source: bytes, is_path: bool, settings: Settings, how: How) -> _model.Rewrite:
        return _model.free(source, is_path, settings, how, axes)

    options: Options = {"runtime": runtime, "freeze_initializers": freeze_initializers}
    return _rewrite(rewriter, model, output, options, None, trust_names=False, checks=True)


def fold(
    model: Model,
    output: Path | None = None,
    *,
    trust_names: bool = False,
    checks: bool = True,
    rename: Mapping[str, str] | None = None,
    **options: Unpack[Options],
) -> Rewrite:
    """Replaces the nodes that compute sizes by the cheapest ones, and removes idle ones.

    The arguments are those of `annotate`. The opset, the inputs and the outputs stay as they were.
    The result stores the assumptions and conditions that it relies on, which `summary` lists.
    """
    return _rewrite(
        _model.fold, model, output, options, rename, trust_names=trust_names, checks=checks
    )
