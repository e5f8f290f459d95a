"""Changes a graph that runs into one that may be odd or invalid, as real files often are."""

import contextlib
import random
from collections.abc import Callable, MutableSequence
from functools import cache
from typing import Any

import numpy as np
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import onnx
from fuzz.differential import graphs, registry
from fuzz.differential.case import Case
from fuzz.oracle.runtime import ExposedModel, RuntimeRefusalError, Tensor
from onnx import AttributeProto, TensorProto, helper

Schema = Any
_TYPES = "float double float16 bfloat16 int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool"


@cache
def _schemas() -> dict[tuple[str, str], list[Schema]]:
    found: dict[tuple[str, str], list[Schema]] = {}
    for schema in sorted(get_all_operator_schema(), key=lambda x: x.since_version):
        found.setdefault((schema.domain, schema.name), []).append(schema)
    return found


class _Disturbance:
    def __init__(self, case: Case, rng: random.Random) -> None:
        self.model, self.trials, self.rng = case.model, list(case.trials), rng
        self.tensors = {name: Tensor.of(x) for name, x in case.trials[0].feeds.items()}
        for weight in self.model.graph.initializer:
            self.tensors[weight.name] = Tensor.of(onnx.numpy_helper.to_array(weight))
        with contextlib.suppress(RuntimeRefusalError):
            first = case.trials[0]
            self.tensors |= ExposedModel(self.model).run(first.sizes, first.feeds).tensors

    def _schema(self, node: onnx.NodeProto) -> Schema | None:
        opset = next((x.version for x in self.model.opset_import if x.domain == node.domain), 1)
        versions = _schemas().get((node.domain, node.op_type), [])
        return next((x for x in reversed(versions) if x.since_version <= opset), None)

    def _node(self) -> onnx.NodeProto:
        """Those with attributes have more that can be wrong."""
        nodes = list(graphs.model_nodes(self.model))
        weights = [(1 + len(x.attribute)) * (x.op_type != "Constant") + 0.1 for x in nodes]
        return self.rng.choices(nodes, weights)[0]

    def _number(self, near: int) -> int:
        near = near if abs(near) < 1 << 31 else 1
        return self.rng.choice((near + 1, near - 1, -near, 2 * near, 0, 1, -1, 2, 3, 5, -7))

    def _change_list(self, items: MutableSequence[Any], fresh: Callable[[Any], Any]) -> None:
        chance = self.rng.random()
        if not items or chance < 0.15:
            items.append(items[-1] if items else fresh(1))
        elif chance < 0.3:
            del items[-1]
        else:
            index = self.rng.randrange(len(items))
            items[index] = fresh(items[index])

    def change_attribute(self) -> None:
        node = self._node()
        schema = self._schema(node)
        if schema is None or not schema.attributes:
            return
        name = self.rng.choice(sorted(schema.attributes))
        found = [x for x in node.attribute if x.name == name]
        if found and self.rng.random() < 0.15:
            node.attribute.remove(found[0])
            return
        kind = int(schema.attributes[name].type.value)
        if not found and kind in (AttributeProto.GRAPH, AttributeProto.TENSOR):
            return
        value = found[0] if found else node.attribute.add(name=name, type=kind)
        if kind == AttributeProto.INT:
            value.i = self._number(value.i)
        elif kind == AttributeProto.FLOAT:
            value.f = self.rng.choice((0, -1, 0.5, 1, 100))
        elif kind == AttributeProto.STRING:
            value.s = self.rng.choice((b"", b"other", value.s.swapcase(), b"none", b"NOTSET"))
        elif kind == AttributeProto.INTS:
            self._change_list(value.ints, self._number)
        elif kind == AttributeProto.FLOATS:
            self._change_list(value.floats, lambda x: self.rng.choice((0, -x, 2 * x)))
        elif kind == AttributeProto.STRINGS and value.strings:
            self._change_list(value.strings, lambda _: b"other")

    def change_type(self) -> None:
        """Casts the inputs of one type variable, and the outputs of that variable back."""
        nodes = self.model.graph.node
        index = self.rng.randrange(len(nodes))
        node = nodes[index]
        schema = self._schema(node)
        if schema is None or not node.input or not schema.inputs:
            return
        variable = self.rng.choice(schema.inputs[: len(node.input)]).typeStr
        allowed = [x for x in schema.type_constraints if x.type_param_str == variable]
        names = [
            x for x in _TYPES.split() if allowed and f"tensor({x})" in allowed[0].allowed_type_strs
        ]
        name = self.rng.choice(names if names and self.rng.random() < 0.9 else _TYPES.split())
        to = TensorProto.DataType.Value(name.upper())
        before, after = [], []
        sides = ((node.input, schema.inputs, True), (node.output, schema.outputs, False))
        for values, formals, is_input in sides:
            for k, value in enumerate(values):
                if (
                    value not in self.tensors
                    or formals[min(k, len(formals) - 1)].typeStr != variable
                ):
                    continue
                values[k] = f"{value}_{name}_{len(nodes)}_{k}"
                if is_input:
                    before.append(helper.make_node("Cast", [value], [values[k]], to=to))
                else:
                    back = helper.np_dtype_to_tensor_dtype(np.dtype(self.tensors[value].dtype))
                    after.append(helper.make_node("Cast", [values[k]], [value], to=back))
        for cast in after:
            nodes.insert(index + 1, cast)
        for cast in before:
            nodes.insert(index, cast)

    def change_operands(self) -> None:
        node = self._node()
        chance = self.rng.random()
        if chance < 0.3 and node.input:
            node.input[self.rng.randrange(len(node.input))] = ""
        elif chance < 0.6 and node.input:
            node.input.append(self.rng.choice(node.input))
        elif chance < 0.7 and len(node.output) > 1:
            node.output[-1] = ""
        else:
            node.output.append(f"{node.output[0]}_{len(node.output)}")

    def change_opset(self) -> None:
        imported = self.rng.choice(self.model.opset_import)
        chance = self.rng.random()
        if chance < 0.05 and len(self.model.opset_import) > 1:
            self.model.opset_import.remove(imported)
        elif chance < 0.1:
            self.model.ir_version = self.rng.choice((3, 4, 13, 14, 15))
        elif imported.domain:
            imported.version = max(self._number(imported.version), 1)
        else:
            imported.version = self.rng.randint(registry.OLDEST_OPSET, registry.NEWEST_OPSET + 1)

    def store_shapes(self) -> None:
        """As they are at the first sizes: numbers, or names that are given by those numbers."""
        names = {size: name for name, size in self.trials[0].sizes.items()}
        use_names, share = self.rng.random() < 0.6, self.rng.choice((0.3, 1))
        graph = self.model.graph
        stored = {x.name: x for x in [*graph.output, *graph.value_info]}
        for node in graph.node:
            for name in (x for x in node.output if x in self.tensors and self.rng.random() < share):
                tensor = self.tensors[name]
                dims = [names.get(x, x) if use_names else x for x in tensor.shape]
                dtype = helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype))
                value = stored.get(name) or graph.value_info.add()
                value.CopyFrom(helper.make_tensor_value_info(name, dtype, dims))

    def fix_sizes(self) -> None:
        """onnx's inference and the optimizer then know more."""
        trial = self.rng.choice(self.trials)
        for value in self.model.graph.input:
            for dim, size in zip(
                value.type.tensor_type.shape.dim, trial.shapes[value.name], strict=False
            ):
                dim.dim_value = size
        self.trials = [trial]

    def rename(self) -> None:
        node = self._node()
        if self.rng.random() < 0.5:
            node.name = self._node().name
        else:
            node.op_type = node.op_type.swapcase()


def disturbed(case: Case, seed: int) -> Case:
    rng = random.Random(f"disturb {seed}")
    if not case.model.graph.node:
        return case
    it = _Disturbance(case, rng)
    steps = {
        it.change_attribute: 8,
        it.change_type: 5,
        it.change_operands: 2,
        it.change_opset: 2,
        it.store_shapes: 2,
        it.fix_sizes: 3,
        it.rename: 0.3,
    }
    for step in rng.choices(list(steps), list(steps.values()), k=rng.choice((0, 1, 1, 1, 2, 2))):
        if it.model.opset_import:
            step()
    return Case(it.model, it.trials, case.steps)
