"""Builds a graph node by node, running each in ONNX Runtime at a few reference sizes.

Generators therefore need no shape inference of their own: they look at real shapes and contents,
and a step that does not run at every reference is taken back.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import onnx
from fuzz.differential.graphs import reads
from fuzz.differential.value import Value, type_number
from fuzz.oracle import runtime
from fuzz.oracle.formula import Sizes
from fuzz.oracle.runtime import Array
from onnx import helper, numpy_helper

LOCAL_DOMAIN = "local"
_IR_VERSION = 11
_MOST_ELEMENTS = 40_000

# An array becomes a constant, and None an omitted input.
Operand = Value | Array | None
# Either a range of contents, both ends included, or a function of the sizes and the shape.
Contents = tuple[float, float] | Callable[[Sizes, tuple[int, ...]], Array]


class RejectedError(Exception):
    """The step does not suit this graph, and is taken back."""


@dataclass(frozen=True)
class Input:
    name: str
    dtype: str
    dims: Sequence[int | str]
    contents: Contents

    def shape(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(sizes[dim] if isinstance(dim, str) else dim for dim in self.dims)

    def count(self, sizes: Sizes) -> int:
        return math.prod(self.shape(sizes))

    def fill(self, sizes: Sizes, rng: np.random.Generator) -> Array:
        shape = self.shape(sizes)
        if callable(self.contents):
            return np.asarray(self.contents(sizes, shape), self.dtype)
        return random_array(rng, self.dtype, shape, self.contents)


def random_array(
    rng: np.random.Generator, dtype: str, shape: Sequence[int], bounds: tuple[float, float]
) -> Array:
    low, high = bounds
    if dtype.startswith("float"):
        return np.asarray(rng.uniform(low, high, shape), dtype)
    if dtype == "object":
        return np.asarray(rng.choice(["", "a", "b c", "a b c"], tuple(shape)), object)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    low = max(low, 0) if dtype.startswith("uint") else low
    return np.asarray(rng.integers(int(low), int(high) + 1, shape)).astype(dtype)


@dataclass
class Scope:
    """The main graph or a body."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)


class Builder:
    def __init__(self, rng: random.Random, opset: int, references: Sequence[Sizes]) -> None:
        self.rng = rng
        self.arrays = np.random.default_rng(rng.getrandbits(64))
        self.opset = opset
        self.references = references
        self.inputs: list[Input] = []
        self.functions: list[onnx.FunctionProto] = []
        self.scopes = [Scope()]
        self._by_name: dict[str, Value] = {}
        self._weights: list[onnx.TensorProto] = []
        self._numbers = itertools.count()
        # A generator may raise the version of a domain that no node uses yet.
        self.domains = {"": opset, "com.microsoft": 1, "ai.onnx.ml": 3, LOCAL_DOMAIN: 1}

    def fresh_name(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def named(self, name: str) -> Value:
        return self._by_name[name]

    @property
    def visible(self) -> list[Value]:
        """The values that a new node can read, constants aside, oldest first."""
        return [value for scope in self.scopes for value in scope.values]

    def input(self, dtype: str, dims: Sequence[int | str], contents: Contents = (-2, 3)) -> Value:
        """A new input of the main graph. Each axis is a size or a symbol."""
        spec = Input(self.fresh_name("x"), dtype, dims, contents)
        if max(map(spec.count, self.references)) > _MOST_ELEMENTS:
            raise RejectedError("too large")
        value = Value(spec.name, [spec.fill(sizes, self.arrays) for sizes in self.references])
        value.from_contents = True
        self.inputs.append(spec)
        return self._register(value, self.scopes[0])

    def constant(self, contents: object, dtype: str | None = None) -> Value:
        """An initializer or a Constant node. Python's numbers become int64 and float32."""
        array = np.asarray(contents, dtype)
        if dtype is None and array.dtype == np.float64 and not isinstance(contents, np.ndarray):
            array = array.astype(np.float32 if array.size else np.int64)
        name = self.fresh_name("c")
        tensor = numpy_helper.from_array(array, name)
        # Before opset 9, Constant gives floating-point tensors only.
        if self.opset >= 9 and self.rng.random() < 0.3:
            self.scopes[-1].nodes.append(helper.make_node("Constant", [], [name], value=tensor))
        else:
            self._weights.append(tensor)
        self._by_name[name] = Value(name, [array] * len(self.references), constant=tensor)
        return self._by_name[name]

    def parameter(self, samples: list[Any], kind: str = "tensor") -> Value:
        """An input of the current body, with its contents in the first iteration."""
        value = Value(self.fresh_name("p"), samples, kind, from_contents=True)
        return self._register(value, self.scopes[-1])

    def op(self, op_type: str, *inputs: Operand, domain: str = "", **attributes: Any) -> Value:
        """Adds a node with one output. An attribute that is None is left out."""
        return self.ops(op_type, *inputs, outputs=1, domain=domain, **attributes)[0]

    def ops(
        self,
        op_type: str,
        *inputs: Operand,
        outputs: int | Sequence[bool],
        domain: str = "",
        **attributes: Any,
    ) -> list[Value]:
        """Adds a node. `outputs` is their number, or tells which of them are present."""
        present = [True] * outputs if isinstance(outputs, int) else outputs
        node = helper.make_node(
            op_type,
            self._input_names(inputs),
            [self.fresh_name("v") if wanted else "" for wanted in present],
            domain=domain or None,
        )
        node.name = f"{op_type}_{runtime.produced([node])[0]}"
        for key, setting in attributes.items():
            if setting is not None:
                empty = isinstance(setting, list) and not setting
                kind = onnx.AttributeProto.INTS if empty else None
                node.attribute.append(helper.make_attribute(key, setting, attr_type=kind))
        return self._add(node)

    def repeat(self, node: onnx.NodeProto) -> list[Value]:
        """Adds this copy of a node, under new names."""
        node.output[:] = [name and self.fresh_name("v") for name in node.output]
        node.name = f"{node.op_type}_{runtime.produced([node])[0]}"
        return self._add(node)

    def _add(self, node: onnx.NodeProto) -> list[Value]:
        results = self._evaluate(node)
        passed_on = any(self.named(name).from_contents for name in reads(node))
        for value in results:
            value.from_contents = passed_on and node.op_type not in ("Shape", "Size")
        self.scopes[-1].nodes.append(node)
        return [self._register(value, self.scopes[-1]) for value in results]

    @contextmanager
    def body(self) -> Iterator[Scope]:
        """Nodes added within go to the yielded scope."""
        self.scopes.append(Scope())
        try:
            yield self.scopes[-1]
        finally:
            self.scopes.pop()

    def attempt(self, step: Callable[[], object]) -> str | None:
        """Runs the step. If it is rejected, takes its nodes back and returns the reason."""
        lists: list[list[Any]] = [self.scopes[-1].nodes, self.scopes[-1].values]
        lengths = [len(items) for items in lists]
        try:
            step()
        except RejectedError as error:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            return str(error)
        return None

    def model(self) -> onnx.ModelProto:
        """The graph so far, without outputs."""
        inputs = [
            helper.make_tensor_value_info(spec.name, type_number(spec.dtype), spec.dims)
            for spec in self.inputs
        ]
        return self._wrap(self.scopes[0].nodes, inputs, [], self._weights)

    def opset_imports(self) -> list[onnx.OperatorSetIdProto]:
        return [helper.make_opsetid(*entry) for entry in self.domains.items()]

    def _register(self, value: Value, scope: Scope) -> Value:
        self._by_name[value.name] = value
        scope.values.append(value)
        return value

    def _input_names(self, inputs: Sequence[Operand]) -> list[str]:
        names = [
            "" if x is None else x.name if isinstance(x, Value) else self.constant(x).name
            for x in inputs
        ]
        while names and not names[-1]:
            names.pop()
        return names

    def _wrap(
        self,
        nodes: Sequence[onnx.NodeProto],
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[str],
        weights: Sequence[onnx.TensorProto],
    ) -> onnx.ModelProto:
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = onnx.GraphProto(
            name="fuzzed", node=nodes, input=inputs, output=results, initializer=weights
        )
        return onnx.ModelProto(
            ir_version=_IR_VERSION,
            graph=graph,
            opset_import=self.opset_imports(),
            functions=self.functions,
        )

    def _sources(self, node: onnx.NodeProto) -> tuple[list[onnx.NodeProto], list[Value]]:
        """The node after the producers of the non-tensors it reads, and the tensors they read."""
        nodes: dict[str, onnx.NodeProto] = {}
        tensors: dict[str, Value] = {}

        def visit(reader: onnx.NodeProto) -> None:
            for value in map(self.named, reads(reader)):
                if value.kind == "tensor":
                    tensors[value.name] = value
                elif value.producer is None:
                    raise RejectedError
                else:
                    visit(value.producer)
            nodes[reader.name] = reader

        visit(node)
        return list(nodes.values()), list(tensors.values())

    def _evaluate(self, node: onnx.NodeProto) -> list[Value]:
        nodes, tensors = self._sources(node)
        fed = [value for value in tensors if value.constant is None]
        weights = [value.constant for value in tensors if value.constant is not None]
        names = runtime.produced([node])
        declared = [value.declaration(with_shape=True) for value in fed]
        try:
            session = runtime.load(self._wrap(nodes, declared, names, weights))
            runs = [
                runtime.execute(session, {value.name: value.samples[i] for value in fed}, names)
                for i in range(len(self.references))
            ]
        except runtime.RuntimeRefusalError as error:
            raise RejectedError(str(error)) from error
        results = []
        for output, samples in zip(session.get_outputs(), zip(*runs, strict=True), strict=True):
            kind = {"tensor": "tensor", "seq(te": "sequence"}.get(output.type[:6], "other")
            if kind == "tensor" and any(x is None or x.size > _MOST_ELEMENTS for x in samples):
                raise RejectedError
            results.append(Value(output.name, list(samples), kind, producer=node))
        return results
