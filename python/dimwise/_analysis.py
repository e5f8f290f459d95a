"""The shapes of a model's values, and the input sizes that it accepts."""

from __future__ import annotations

from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, ValuesView
from types import MappingProxyType
from typing import Any, SupportsIndex, TypeVar, Unpack

from . import _model
from ._arguments import Sizes, encoded, merged_sizes
from ._errors import ArgumentError, ArgumentTypeError, Error, ModelError, ShapeError
from ._guard import Guard
from ._options import Options, Settings
from ._origin import Origin
from ._results import (
    Condition,
    Cost,
    Diagnostic,
    ElementLimit,
    Explanation,
    FlagCase,
    MemoryFit,
    Nearest,
    PolicyViolation,
    Samples,
    Symbol,
    Unknown,
    Value,
)
from ._source import Model, read_source, title_of

T = TypeVar("T")

_MOST_SHOWN = 10
_SIZE_CODES = ("size-refused", "strict-size-fails", "caution-broken")


def _by_name(values: Iterable[Value]) -> Mapping[str, Value]:
    return MappingProxyType({value.name: value for value in values})


class Values(Mapping[str, Value]):
    """Every value by its name: inputs, then weights, then the outputs of each node.

    Looking one up does not describe the others.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def _all(self) -> Mapping[str, Value]:
        return self._analysis._once("values", lambda native: _by_name(native.values()))

    def __getitem__(self, name: str) -> Value:
        listed: Mapping[str, Value] = self._analysis._known.get("values", {})
        if name in listed:
            return listed[name]
        return self._analysis._ask().value(encoded(name))

    def __contains__(self, name: object) -> bool:
        try:
            return super().__contains__(name)
        except (ArgumentError, ArgumentTypeError):
            return False

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def items(self) -> ItemsView[str, Value]:
        return self._all().items()

    def values(self) -> ValuesView[Value]:
        return self._all().values()

    def __repr__(self) -> str:
        shown = zip(range(_MOST_SHOWN), self.values(), strict=False)
        lines = [f"\n  {value.name!r}: {value}" for _, value in shown]
        return f"<{len(self)} values:{''.join(lines)}{' ...' * (len(self) > _MOST_SHOWN)}>"


class Analysis:
    """What `analyze` found. It is immutable and depends on no file. Threads may share it, and it
    can be pickled if its rules can.

    Methods that take sizes take them as keywords or in a dict, by a symbol's name, its short name
    or the file's own spelling of it: `accepts(batch=2)`, `accepts({"batch size": 2})`. These
    replace what `dims` gave for the same symbols, and may leave symbols out.
    """

    def __init__(self, origin: Origin) -> None:
        """Use `analyze`."""
        self._origin = origin
        self._known: dict[str, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    def _ask(self) -> _model.Analysis:
        self._origin.require_no_rule_running()
        return self._origin.native

    # Before Python 3.12, functools.cached_property holds one lock for all instances.
    def _once(self, key: str, question: Callable[[_model.Analysis], T]) -> T:
        if key not in self._known:
            self._known.setdefault(key, question(self._ask()))
        answer: T = self._known[key]
        return answer

    @property
    def ok(self) -> bool:
        """No diagnostic is an error."""
        return self._origin.native.ok()

    @property
    def complete(self) -> bool:
        """The conditions are sufficient as well as necessary, given indices that are in range."""
        return self._origin.native.complete()

    @property
    def incomplete(self) -> Unknown | None:
        """Why it is not complete; None if it is."""
        return self._origin.native.incomplete()

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The model's faults, and remarks on it."""
        return self._origin.native.diagnostics()

    @property
    def inputs(self) -> Mapping[str, Value]:
        """By name, in the model's order."""
        return self._once("inputs", lambda native: _by_name(native.inputs()))

    @property
    def outputs(self) -> Mapping[str, Value]:
        """By name, in the model's order."""
        return self._once("outputs", lambda native: _by_name(native.outputs()))

    @property
    def values(self) -> Mapping[str, Value]:
        """Every value by its name: inputs, then weights, then the outputs of each node."""
        return Values(self)

    @property
    def symbols(self) -> Mapping[str, Symbol]:
        """By name: the input sizes, then the other symbols that a shape mentions."""
        return self._once(
            "symbols", lambda native: MappingProxyType({s.name: s for s in native.symbols()})
        )

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """Sizes that break one of these cannot run, whatever the contents."""
        return self._once("conditions", _model.Analysis.conditions)

    @property
    def cautions(self) -> tuple[Condition, ...]:
        """Past one of these a run may fail, depending on contents."""
        return self._once("cautions", _model.Analysis.cautions)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """The formulas that every result here takes for granted."""
        return self._once("assumptions", _model.Analysis.assumptions)

    @property
    def everyday(self) -> tuple[str, ...]:
        """The sizes that the model was made for: these formulas imply the conditions and the
        cautions, and rule out sizes that run only by accident."""
        return self._once("everyday", _model.Analysis.everyday)

    @property
    def element_limits(self) -> tuple[ElementLimit, ...]:
        """What indices and divisors among the inputs must be, outside the `flag_cases`."""
        return self._once("element_limits", _model.Analysis.element_limits)

    @property
    def flag_cases(self) -> tuple[FlagCase, ...]:
        """Empty unless the value of an input chooses a branch."""
        return self._once("flag_cases", _model.Analysis.flag_cases)

    @property
    def ties(self) -> Mapping[str, tuple[str, ...]]:
        """By the name that text shows: the input sizes that it stands for, and takes for equal."""
        return self._once("ties", lambda native: MappingProxyType(native.ties()))

    @property
    def samples(self) -> Samples:
        """Whether the samples of a batch are independent, at any size."""
        return self._once("samples", _model.Analysis.samples)

    @property
    def memory_fit(self) -> MemoryFit | None:
        """How the model compares with `max_memory`, if that was given."""
        return self._ask().memory_fit()

    @property
    def policy_violations(self) -> tuple[PolicyViolation, ...]:
        """The rules of the `policy` that do not provably hold. Each is also a diagnostic."""
        return self._origin.native.policy_violations()

    def accepts(self, sizes: Sizes | None = None, /, **named: SupportsIndex) -> bool:
        """False if the sizes cannot run, or break an assumption that was given."""
        return self.runs(sizes, **named) is not False

    def runs(self, sizes: Sizes | None = None, /, **named: SupportsIndex) -> bool | None:
        """True if the sizes run whatever the contents and the sizes left out, False if they
        never do, and None if neither is proved."""
        return self._ask().runs(merged_sizes(sizes, named))

    def nearest(self, sizes: Sizes | None = None, /, **named: SupportsIndex) -> Nearest:
        """The closest sizes that break no condition and no caution."""
        return self._ask().nearest(merged_sizes(sizes, named))

    def suggestion(self, sizes: Sizes | None = None, /, **named: SupportsIndex) -> Nearest:
        """The closest `everyday` sizes, or if none are found, `nearest`."""
        return self._ask().suggestion(merged_sizes(sizes, named))

    def cost(self, sizes: Sizes | None = None, /, **named: SupportsIndex) -> Cost:
        """Memory and arithmetic, as numbers or as formulas in the sizes left out."""
        return self._ask().cost(merged_sizes(sizes, named))

    def explain(self, name: str) -> Explanation:
        """Traces a value's axes from the inputs, or shows what a node demands.

        To ask about the inside of a body or a function, analyse with `bodies=True`.
        """
        return self._ask().explain(encoded(name))

    def guard(self, *, enforce_names: bool = True, refuse_cautions: bool = False) -> Guard:
        """A check of inputs against the conditions, the limits on elements, and the ranges and
        assumptions given. With `refuse_cautions`, also against the cautions.

        Without `enforce_names`, axes of one name may differ wherever the model takes that.
        Raises ModelError if the model fails at every size.
        """
        options = bool(enforce_names), bool(refuse_cautions)
        return self._once(f"guard {options}", lambda _: Guard._of_model(self._origin, *options))

    def raise_for_errors(self) -> None:
        """Unless `ok`, raises ShapeError for refused sizes, or else ModelError."""
        if not self.ok:
            raise refusal(self, self.diagnostics)

    def to_text(self, *, all_values: bool = False, verbose: bool = False) -> str:
        """What `dimwise check` prints, or with `all_values`, `dimwise shapes`."""
        return self._ask().text(bool(all_values), bool(verbose))

    def to_json(self, *, all_values: bool = True) -> str:
        """What `dimwise shapes --json` prints, or without `all_values`, `dimwise check --json`."""
        return self._ask().json(bool(all_values))

    def to_html(self, title: str | None = None) -> str:
        """The self-contained page of `dimwise report`. Its title is by default the file's name."""
        return self._ask().html(self._origin.name if title is None else encoded(title, "the title"))

    def to_header(self, namespace: str) -> str:
        """The C++ contract that `dimwise header` writes."""
        return self._ask().header(encoded(namespace, "the namespace"))

    def __repr__(self) -> str:
        try:
            return self.to_text().rstrip("\n")
        except Error as error:
            return f"<Analysis: {error}>"

    def _repr_html_(self) -> str | None:
        try:
            return self._ask().html_fragment()
        except Error:
            return None


def describe(errors: list[Diagnostic]) -> str:
    more = [f"and {len(errors) - _MOST_SHOWN} more"] * (len(errors) > _MOST_SHOWN)
    return "\n".join([*map(str, errors[:_MOST_SHOWN]), *more])


def refusal(analysis: Analysis, diagnostics: tuple[Diagnostic, ...]) -> Error:
    """The exception for diagnostics of which some are errors."""
    errors = [found for found in diagnostics if found.severity == "error"]
    message, code = describe(errors), errors[0].code
    if code in _SIZE_CODES:
        return ShapeError(message, code, diagnostics=diagnostics, nearest=analysis.nearest())
    return ModelError(message, code, diagnostics=diagnostics)


def analyze(model: Model, **options: Unpack[Options]) -> Analysis:
    """Derives the shape of every value of an ONNX model, and the input sizes that it accepts.

    `model` is a path, serialized bytes or an `onnx.ModelProto`. A path is quickest, since the
    weights are not read, and only with a path is external data found.

    Faults of the model are not raised: see `ok`, `diagnostics` and `raise_for_errors`. What is
    raised is FileNotFoundError or another OSError for a file that cannot be read, ModelError for
    one that is no model, KeyError for a name that the model lacks, and ValueError or TypeError
    for other bad options. Each is also a `dimwise.Error`.

    Options:
        dims: for each symbol or short name a size, `(least, most)` with both included, or
            `(least, None)`.
        input_shapes: for each input its shape, with None or -1 for an axis that stays free.
        assume: one or more conditions to take for granted, such as "total == past + seq".
        values: for each small input its elements, as numbers or formulas.
        runtime: "onnxruntime-1.24", "onnxruntime-1.32", or "onnx" for the standard alone. By
            default, any supported release of ONNX Runtime.
        freeze_initializers: take inputs that have a default as constants.
        stored_assumptions: if False, ignore the assumptions that a rewrite stored in the model.
        strict: report an error unless every size in the ranges provably runs.
        bodies: also list the values inside If, Loop, Scan and functions.
        tie_axes: take the sizes of each of `ties` for one, under its name. Rewrites ignore this.
        max_memory: bytes, or text such as "512MiB". Report an error past this, or find the
            largest size that fits.
        policy: a `Policy`, the path of a TOML file, or a dict with the keys of one.
        progress: called with the bytes done and the total during a policy's weight scan.
        rules: for each operator, as "domain.Op", a function that takes a `Node`. It may be called
            again, from any thread, to answer for other sizes. What it raises reaches the caller.
    """
    settings = Settings(options)
    source = read_source(model)
    native = _model.analyze(*source, settings)
    settings.forget_policy()
    return Analysis(Origin(native, settings, title_of(*source)))
