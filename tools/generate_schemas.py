#!/usr/bin/env python3
"""Writes src/infer/schema_tables.inc from the schemas of the installed onnx and ONNX Runtime."""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import onnx
from onnx import helper

TARGET = Path(__file__).resolve().parents[1] / "src/infer/schema_tables.inc"
OLDEST_OPSET = 7
UNBOUNDED = 255
TYPE_KINDS = ("tensor", "seq", "optional", "map")
ATTRIBUTE_KINDS = (
    "undefined real integer text tensor graph reals integers texts tensors graphs "
    "sparse_tensor sparse_tensors type types"
)

# The two libraries bind OpSchema as unrelated classes, whose members differ in spelling.
Schema = Any


def is_from_onnx(schema: Schema) -> bool:
    return isinstance(schema, onnx.defs.OpSchema)


def schemas_in_force() -> Iterator[Schema]:
    """All that apply at some opset from the oldest on, sorted. ONNX Runtime's take precedence."""
    both = [*onnx.defs.get_all_schemas_with_history(), *get_all_operator_schema()]
    by_key = {(schema.domain, schema.name, schema.since_version): schema for schema in both}
    for key, following in pairwise([*sorted(by_key), ("", "", 0)]):
        if key[0] or following[:2] != key[:2] or following[2] > OLDEST_OPSET:
            yield by_key[key]


def complaint(schema: Schema, output_count: int) -> str:
    """What the schema's owner says of a node with a made-up attribute.

    Python cannot see whether a schema takes such attributes, or which output counts it allows.
    """
    inputs = ["x"] * schema.min_input
    outputs = [f"y{i}" for i in range(output_count)]
    node = helper.make_node(schema.name, inputs, outputs, domain=schema.domain)
    node.attribute.append(helper.make_attribute("made_up", 1))
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 1, 1, 1])
    opsets = [helper.make_opsetid(schema.domain, schema.since_version)]
    graph = helper.make_graph([node], "probe", [x], [x])
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    try:
        if is_from_onnx(schema):
            onnx.checker.check_model(model)
        else:
            onnxruntime.InferenceSession(model.SerializeToString())
    except Exception as error:  # the libraries' errors share no narrower base
        return str(error)
    return ""


def status(schema: Schema) -> str:
    if schema.deprecated:
        return "removed"
    is_strict = "Unrecognized attribute" in complaint(schema, schema.min_output)
    return "strict" if is_strict else "lenient"


def refused_output_counts(schema: Schema) -> int:
    counts = range(schema.min_output + 1, min(schema.max_output, len(schema.outputs)))
    return sum(1 << n for n in counts if "not in allowed output" in complaint(schema, n))


def type_set(names: Sequence[str]) -> str:
    masks = dict.fromkeys(TYPE_KINDS, 0)
    for name in names:
        kind, *rest = re.findall(r"\w+", name)
        if kind in masks:
            element = rest[0] if kind == "map" else rest[-1]
            number = 0 if "map" in rest else onnx.TensorProto.DataType.Value(element.upper())
            masks[kind] |= 1 << number
    return "{" + ", ".join(hex(mask) if mask else "0" for mask in masks.values()) + "}"


class Table:
    """A C++ array made of runs, each of which is stored once and written on a line of its own."""

    def __init__(self, element: str, name: str) -> None:
        self.element = element
        self.name = name
        self.starts: dict[tuple[str, ...], int] = {}
        self.size = 0

    def add(self, *run: str) -> int:
        if run and run not in self.starts:
            self.starts[run] = self.size
            self.size += len(run)
        return self.starts.get(run, 0)

    def range(self, run: Sequence[str]) -> str:
        return f"{{{self.add(*run)}, {len(run)}}}"

    def __str__(self) -> str:
        lines = "".join(", ".join(run) + ",\n" for run in self.starts)
        return f"constexpr std::array<{self.element}, {self.size}> {self.name}{{{{\n{lines}}}}};\n"


class Tables:
    def __init__(self) -> None:
        self.domains = Table("Domain", "domains")
        self.type_sets = Table("TypeSet", "type_sets")
        self.parameters = Table("Parameter", "parameters")
        self.attributes = Table("AttributeSpec", "attribute_specs")
        self.schemas = Table("Schema", "schemas")

    def add_parameters(self, schema: Schema, formals: Sequence[Any], groups: list[str]) -> str:
        constraints = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
        rows = []
        for formal in formals:
            if is_from_onnx(schema):
                variable, is_homogeneous = formal.type_str, formal.is_homogeneous
            else:
                variable, is_homogeneous = formal.typeStr, formal.isHomogeneous
            if variable not in groups:
                groups.append(variable)
            types = self.type_sets.add(type_set(constraints.get(variable, [variable])))
            arity = formal.option.name.lower()
            if arity == "variadic" and not is_homogeneous:
                arity = "mixed"
            rows.append(f'{{"{formal.name}", {arity}, {types}, {groups.index(variable)}}}')
        return self.parameters.range(rows)

    def add(self, schema: Schema, newest_opset: int) -> None:
        kinds = ATTRIBUTE_KINDS.split()
        attributes = [
            f'{{"{name}", {kinds[int(spec.type.value)]}{", true" if spec.required else ""}}}'
            for name, spec in sorted(schema.attributes.items())
        ]
        groups: list[str] = []
        fields = [
            self.domains.add(f'{{"{schema.domain}", {newest_opset}}}'),
            f'"{schema.name}"',
            schema.since_version,
            status(schema),
            f"{{{schema.min_input}, {min(schema.max_input, UNBOUNDED)}}}",
            f"{{{schema.min_output}, {min(schema.max_output, UNBOUNDED)}}}",
            self.add_parameters(schema, schema.inputs, groups),
            self.add_parameters(schema, schema.outputs, groups),
            self.attributes.range(attributes),
        ]
        if refused := refused_output_counts(schema):
            fields.append(bin(refused))
        self.schemas.add("{" + ", ".join(map(str, fields)) + "}")


def generate() -> str:
    onnxruntime.set_default_logger_severity(4)
    schemas = list(schemas_in_force())
    newest = {s.domain: s.since_version for s in sorted(schemas, key=lambda s: s.since_version)}
    tables = Tables()
    for schema in schemas:
        tables.add(schema, newest[schema.domain])
    heading = (
        f"// Generated by tools/generate_schemas.py from onnx {onnx.__version__} and ONNX Runtime "
        f"{onnxruntime.__version__}. Do not edit.\n// clang-format off\n"
    )
    return "\n".join([heading, *map(str, vars(tables).values())])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the file is not current")
    is_check = parser.parse_args().check
    text = generate()
    if not is_check:
        TARGET.write_text(text)
    elif TARGET.read_text() != text:
        print(f"{TARGET} is stale: run tools/generate_schemas.py", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
