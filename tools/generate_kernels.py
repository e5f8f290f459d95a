#!/usr/bin/env python3
"""Writes src/infer/kernel_tables.inc from the CPU provider of each supported ONNX Runtime.

The installed release is the newest. An operator that runs as its defining graph is in no
registry, so each of its types is tried at each opset.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import (
    get_all_operator_schema,
    get_all_opkernel_def,
)

import onnx
from onnx import helper

ROOT = Path(__file__).resolve().parents[1]
TARGET = ROOT / "src/infer/kernel_tables.inc"
OLDEST_OPSET = 7
FIRST_OUTPUT = 128
PROVIDER = "CPUExecutionProvider"
# Enough for a node to load, where a schema requires the attribute.
SAMPLE_ATTRIBUTES = {"num_groups": 1, "q_num_heads": 1, "kv_num_heads": 1}

Schema = Any
# For each parameter, a bit for each element type. An output's number counts from FIRST_OUTPUT.
Types = tuple[tuple[int, int], ...]
# The domain, the name, and whether it runs as its defining graph.
Operator = tuple[str, str, bool]


def mask_of(names: Sequence[str]) -> int:
    found = (re.fullmatch(r"tensor\((\w+)\)", name) for name in names)
    return sum({1 << onnx.TensorProto.DataType.Value(x[1].upper()) for x in found if x})


def refusal(model: onnx.ModelProto) -> str:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False)
    except Exception as error:  # Its error classes share no other base.
        return str(error)
    return ""


def model_of(
    node: onnx.NodeProto, types: Sequence[int], opsets: Mapping[str, int], ir_version: int = 8
) -> onnx.ModelProto:
    inputs = map(helper.make_tensor_value_info, node.input, types, itertools.repeat(None))
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    graph = helper.make_graph([node], "probe", list(inputs), outputs)
    imports = list(itertools.starmap(helper.make_opsetid, opsets.items()))
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version)


def newest_versions(domains: Sequence[str]) -> dict[str, int]:
    """The newest opset of each domain that loads, and under "ir" the newest IR version."""
    node = helper.make_node("Neg", ["x"], ["y"])

    def loads(domain: str, version: int) -> bool:
        opsets = {"": OLDEST_OPSET} if domain == "ir" else {"": OLDEST_OPSET, domain: version}
        ir_version = version if domain == "ir" else 8
        return not refusal(model_of(node, [onnx.TensorProto.FLOAT], opsets, ir_version))

    return {x: max(n for n in range(1, 64) if loads(x, n)) for x in ("ir", *domains)}


def parameters_of(schema: Schema) -> dict[str, list[int]]:
    """By type variable, and by name."""
    found: dict[str, list[int]] = {}
    for first, formals in ((0, schema.inputs), (FIRST_OUTPUT, schema.outputs)):
        for index, formal in enumerate(formals, first):
            for key in {formal.typeStr, formal.name}:
                found.setdefault(key, []).append(index)
    return found


def registered(schema: Schema, kernels: Sequence[Any]) -> Iterator[Types]:
    parameters = parameters_of(schema)
    for kernel in kernels:
        first, last = kernel.version_range
        if first == schema.since_version or first < schema.since_version <= last < 2**31 - 1:
            yield tuple(
                (index, mask_of(names))
                for key, names in sorted(kernel.type_constraints.items())
                for index in parameters.get(key, [])
            )


def expanded(schema: Schema, opset: int) -> Iterator[Types]:
    """The types of the inputs at which the operator's defining graph has kernels."""
    if not onnx.defs.has(schema.name, opset, schema.domain):
        return
    standard: Schema = onnx.defs.get_schema(schema.name, opset, schema.domain)
    if not (standard.has_function or standard.has_context_dependent_function):
        return
    if "body" in schema.attributes:  # It becomes a Loop, which takes what its body does.
        yield ()
        return
    # Bounds and biases bring more nodes into the graph.
    has_one_type = len({x.typeStr for x in schema.inputs}) == 1
    inputs = schema.inputs if has_one_type else schema.inputs[: schema.min_input]
    allowed = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    variables = list(dict.fromkeys(x.typeStr for x in inputs))
    masks = [mask_of(allowed.get(variable, [variable])) for variable in variables]
    attributes: dict[str, Any] = {
        k: v for k, v in SAMPLE_ATTRIBUTES.items() if k in schema.attributes
    }
    outputs = [x.name for x in schema.outputs[: schema.min_output]]
    names = [x.name for x in inputs]
    node = helper.make_node(schema.name, names, outputs, domain=schema.domain, **attributes)
    for choice in itertools.product(*([n for n in range(32) if x >> n & 1] for x in masks)):
        types = [choice[variables.index(x.typeStr)] for x in inputs]
        if not refusal(model_of(node, types, {"": OLDEST_OPSET, schema.domain: opset})):
            yield tuple((index, 1 << number) for index, number in enumerate(types))


def survey() -> dict[str, Any]:
    """What the imported release loads."""
    onnxruntime.set_default_logger_severity(4)
    kernels: dict[tuple[str, str], list[Any]] = {}
    for kernel in get_all_opkernel_def():
        if kernel.provider == PROVIDER:
            kernels.setdefault((kernel.domain, kernel.op_name), []).append(kernel)
    versions: dict[tuple[str, str], list[Schema]] = {}
    for schema in sorted(get_all_operator_schema(), key=lambda x: x.since_version):
        versions.setdefault((schema.domain, schema.name), []).append(schema)
    newest = newest_versions(sorted({domain for domain, _ in versions}))
    found: list[tuple[Operator, int, Types]] = []
    for (domain, name), schemas in versions.items():
        for opset in range(1, newest[domain] + 1):
            for schema in [x for x in schemas if x.since_version <= opset][-1:]:
                own = list(registered(schema, kernels.get((domain, name), [])))
                # The runtime tries the graph wherever no kernel fits.
                more = expanded(schema, opset) if opset >= OLDEST_OPSET else []
                tried = [types for types in more if not any(covers(x, types) for x in own)]
                found += (((domain, name, False), opset, types) for types in own)
                found += (((domain, name, True), opset, types) for types in tried)
    return {"version": onnxruntime.__version__, "newest": newest, "kernels": found}


def covers(kernel: Types, types: Types) -> bool:
    return all(mask & dict(types).get(index, mask) for index, mask in kernel)


def merged(alternatives: set[Types]) -> set[Types]:
    """Joins those that differ in one parameter alone."""
    for place in range(max(map(len, alternatives))):
        masks: dict[Types, int] = {}
        for types in alternatives:
            blank = tuple((i, 0 if at == place else x) for at, (i, x) in enumerate(types))
            masks[blank] = masks.get(blank, 0) | (types[place][1] if place < len(types) else 0)
        alternatives = {
            tuple((i, mask if at == place else x) for at, (i, x) in enumerate(blank))
            for blank, mask in masks.items()
        }
    return alternatives


def rows_of(
    surveys: Sequence[Mapping[str, Any]],
) -> Iterator[tuple[Operator, int, int, int, Types]]:
    """The operator, first and last opset, releases and types."""
    alternatives: dict[tuple[Operator, int, int], set[Types]] = {}
    for bit, one in enumerate(surveys):
        for operator, opset, types in one["kernels"]:
            key = (tuple(operator), opset, 1 << bit)
            alternatives.setdefault(key, set()).add(tuple(sorted(set(map(tuple, types)))))
    releases: dict[tuple[Operator, Types], dict[int, int]] = {}
    for (operator, opset, release), found in sorted(alternatives.items()):
        for types in merged(found):
            by_opset = releases.setdefault((operator, types), {})
            by_opset[opset] = by_opset.get(opset, 0) | release
    for (operator, types), by_opset in sorted(releases.items()):
        steps = enumerate(sorted(by_opset.items()))
        for (_, bits), run in itertools.groupby(steps, lambda x: (x[1][0] - x[0], x[1][1])):
            opsets = [opset for _, (opset, _) in run]
            yield operator, opsets[0], opsets[-1], bits, types


def generate(oldest_release: Path) -> str:
    def survey_of(paths: Sequence[Path]) -> Any:
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))}
        command = [sys.executable, __file__, "--survey"]
        return json.loads(subprocess.check_output(command, env=environment))

    surveys = [survey_of([oldest_release]), survey_of([])]
    limits = [
        f'{{"{domain}", {{{", ".join(str(one["newest"].get(domain, 0)) for one in surveys)}}}}},\n'
        for domain in surveys[-1]["newest"]
    ]
    starts: dict[Types, int] = {}
    kernels = []
    for (domain, name, is_graph), first, last, releases, types in rows_of(surveys):
        start = starts.setdefault(types, sum(map(len, starts)))
        fields = f"{first}, {last}, {{{releases}}}, {{{start}, {len(types)}}}"
        kernels.append(f'{{"{domain}", "{name}", {json.dumps(is_graph)}, {fields}}},\n')
    bounds = ["".join(f"{{{i}, {mask:#x}}}, " for i, mask in x).strip() + "\n" for x in starts if x]

    def array(element: str, name: str, count: int, lines: Sequence[str]) -> str:
        return f"constexpr std::array<{element}, {count}> {name}{{{{\n{''.join(lines)}}}}};\n"

    versions = " and ".join(one["version"] for one in surveys)
    return "\n".join(
        [
            f"// Generated by tools/generate_kernels.py from ONNX Runtime {versions}."
            " Do not edit.\n"
            "// clang-format off\n",
            array("Newest", "newest_versions", len(limits), limits),
            array("TypeBound", "type_bounds", sum(map(len, starts)), bounds),
            array("Kernel", "kernels", len(kernels), kernels),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--oldest",
        type=Path,
        default=ROOT / "build/onnxruntime-1.24",
        help="the folder that holds the oldest release",
    )
    parser.add_argument("--survey", action="store_true", help="print what this release loads")
    args = parser.parse_args()
    if args.survey:
        print(json.dumps(survey()))
    else:
        TARGET.write_text(generate(args.oldest))


if __name__ == "__main__":
    main()
