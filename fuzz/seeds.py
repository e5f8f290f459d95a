"""Writes the seeds of the fuzz targets, made from our own tests, examples and generators."""

import argparse
import ast
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

import onnx
from fuzz.differential import registry
from fuzz.differential.case import generate
from fuzz.oracle.sandbox import Sandbox, WorkerLostError
from onnx import helper, numpy_helper
from tools.generate_schemas import Schema, is_from_onnx, schemas_in_force

ROOT = Path(__file__).parents[1]
# Larger inputs slow a fuzzer down, and teach it little that small ones do not.
LARGEST = 16_384

_CPP_LITERAL = re.compile(r'R"(\w*)\((.*?)\)\1"|"((?:[^"\\\n]|\\.)*)"', re.DOTALL)
_MODEL_HEADER = '<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1, "local" : 1]>'
_ATTRIBUTE_VALUES: dict[str, object] = {
    "INT": 1,
    "INTS": [1, 1],
    "FLOAT": 1.0,
    "FLOATS": [1.0, 1.0],
    "STRING": "a",
    "STRINGS": ["a", "b"],
}


def literals(*patterns: str) -> Iterator[str]:
    """The strings in the C++ and Python files that match."""
    for path in sorted(path for pattern in patterns for path in ROOT.glob(pattern)):
        source = path.read_text(encoding="utf-8")
        if path.suffix == ".py":
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield node.value
        else:
            for found in _CPP_LITERAL.finditer(source):
                yield found[2] or (found[3] or "").replace("\\n", "\n").replace('\\"', '"')


def _encoded(texts: Iterable[str]) -> Iterator[bytes]:
    return (text.encode(errors="surrogatepass") for text in texts)


def notation() -> Iterator[bytes]:
    parts = ("notation", "symbolic", "contract", "einops")
    yield from _encoded(literals(*(f"tests/{part}/*.cpp" for part in parts)))


def policy() -> Iterator[bytes]:
    for pattern in ("examples/*.toml", "tests/**/*.toml"):
        for path in sorted(ROOT.glob(pattern)):
            whole = path.read_bytes()
            yield whole
            yield from whole.split(b"\n\n")
    texts = literals("tests/policy/*.cpp", "tests/policy/*.py")
    yield from _encoded(text for text in texts if " = " in text)


def _operand(name: str, type_name: str, rank: int) -> onnx.TensorProto | onnx.ValueInfoProto:
    """Integers are mostly sizes and axes, so they become constants."""
    element = re.findall(r"\w+", type_name)[-1]
    dtype = onnx.TensorProto.DataType.Value(element.upper())
    if element in ("int32", "int64"):
        return numpy_helper.from_array(np.ones([1], element), name)
    return helper.make_tensor_value_info(name, dtype, ("n", 2, "m")[:rank])


def _lone_node(schema: Schema, rank: int, *, with_optional: bool) -> onnx.ModelProto:
    """A node that passes its schema. Its rule may well refuse it, until the fuzzer mends it."""
    allowed = {one.type_param_str: one.allowed_type_strs for one in schema.type_constraints}
    operands = []
    for i, formal in enumerate(schema.inputs[: None if with_optional else schema.min_input]):
        variable = formal.type_str if is_from_onnx(schema) else formal.typeStr
        types = allowed.get(variable, [variable])
        liked = [name for name in ("tensor(float)", "tensor(int64)") if name in types]
        operands.append(_operand(f"x{i}", (liked or sorted(types))[0], rank))
    outputs = [f"y{i}" for i in range(len(schema.outputs) if with_optional else schema.min_output)]
    node = helper.make_node(schema.name, [x.name for x in operands], outputs, domain=schema.domain)
    for name, attribute in sorted(schema.attributes.items()):
        value = _ATTRIBUTE_VALUES.get(attribute.type.name)
        if value is not None and (attribute.required or with_optional):
            node.attribute.append(helper.make_attribute(name, value))
    graph = helper.make_graph(
        [node],
        "g",
        [x for x in operands if isinstance(x, onnx.ValueInfoProto)],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [x for x in operands if isinstance(x, onnx.TensorProto)],
    )
    opset = helper.make_opsetid(schema.domain, schema.since_version)
    return helper.make_model(graph, opset_imports=[opset])


def model() -> Iterator[bytes]:
    for text in literals("tests/**/*.py"):
        if "=>" not in text:
            continue
        try:
            parsed = onnx.parser.parse_model(text if text.startswith("<") else _MODEL_HEADER + text)
        except onnx.parser.ParseError:
            continue  # It is only a part of a model.
        yield parsed.SerializeToString()
    generated = {one.operator.rpartition(".")[2] for one in registry.all_generators()}
    for schema in {(one.domain, one.name): one for one in schemas_in_force()}.values():
        if schema.name not in generated and not schema.domain.startswith("com.ms."):
            yield _lone_node(schema, 3, with_optional=False).SerializeToString()
            yield _lone_node(schema, 2, with_optional=True).SerializeToString()
    # A graph around each generator, and some of all generators together.
    choices = [(one.operator,) for one in registry.all_generators()]
    with Sandbox() as sandbox:
        for seed, only in enumerate([*choices, *[("control",)] * 40, *[()] * 100]):
            try:
                yield sandbox.call(generate, seed, only).model.SerializeToString()
            except WorkerLostError:
                continue  # ONNX Runtime, which checks each step of a generator, crashed.


TARGETS: dict[str, Callable[[], Iterator[bytes]]] = {
    "model": model,
    "notation": notation,
    "policy": policy,
    "uses": model,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fuzz.seeds", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    seeds = {seed for seed in TARGETS[args.target]() if 0 < len(seed) <= LARGEST}
    for seed in seeds:
        # libFuzzer names its own files this way, so the folder can be its corpus too.
        (args.folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    print(f"wrote {len(seeds)} seeds to {args.folder}")


if __name__ == "__main__":
    main()
