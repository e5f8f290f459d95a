"""Files that are no models, are damaged, or encode a model in an unusual way."""

import gzip
import io
import os
import pickle
import random
import re
import struct
import threading
import zipfile

import pytest
from model_files import extended, field, parse, shapes, varint

import onnx

CLEAN = """g (float[n, 6] x) => (y) <int64[3] target = {0, 2, 3}> {
    r = Reshape(x, target)
    y = Transpose<perm = [2, 0, 1]>(r)
}"""
CLEAN_BYTES = onnx.parser.parse_model(
    '<ir_version: 9, opset_import: ["" : 18]>' + CLEAN
).SerializeToString()


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, CLEAN_BYTES)
    return buffer.getvalue()


def safetensors(header_size):
    return struct.pack("<Q", header_size) + b"{}".ljust(header_size)


OTHER_FILES = {
    "lfs": (b"version https://git-lfs.github.com/spec/v1\nsize 1\n", "Git LFS", "git lfs pull"),
    "html": (b"\n<!DOCTYPE html><html></html>", "HTML", "download the file itself"),
    "gzip": (gzip.compress(CLEAN_BYTES, mtime=0), "gzip", "gunzip"),
    "zip": (zipped("model.onnx"), "zip archive", "unzip"),
    "ort": (b"\x14\0\0\0ORTM" + bytes(32), ".ort", "use the .onnx file"),
    "safetensors": (safetensors(64), "safetensors", "export"),
    "safetensors that begins like a model": (safetensors(0x0708), "safetensors", "export"),
    "gguf": (b"GGUF\3\0\0\0" + bytes(32), "GGUF", "export"),
    "torch zip": (zipped("archive/data.pkl"), "PyTorch", "torch.onnx.export"),
    "torch pickle": (pickle.dumps({"weight": 1}, 2), "PyTorch", "torch.onnx.export"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(32), "TFLite", "convert"),
    "empty": (b"", "empty", "download"),
    "json": (b'{"model_type": "bert"}', "JSON", ".onnx"),
    "text form": (b"<ir_version: 9>" + CLEAN.encode(), "as text", "onnx.save"),
    "tensor": (
        onnx.helper.make_tensor("t", 1, [2], [1, 2]).SerializeToString(),
        "not an ONNX model",
        ".onnx",
    ),
}


@pytest.mark.parametrize("kind", OTHER_FILES)
def test_another_kind_of_file_is_named_with_a_remedy(kind, tmp_path):
    contents, name, remedy = OTHER_FILES[kind]
    (tmp_path / "m").write_bytes(contents)
    outcome = shapes(tmp_path / "m")
    assert outcome.status == 2
    explanation = outcome.message("not-a-model").replace(str(tmp_path), "")
    assert name in explanation
    assert remedy in explanation


@pytest.mark.posix
def test_a_folder_a_missing_file_and_a_broken_link(tmp_path):
    (tmp_path / "link").symlink_to("gone")
    for name, code, words in [
        ("", "not-a-model", "is a folder"),
        ("gone", "file-not-found", "does not exist"),
        ("link", "file-not-found", "is a link"),
    ]:
        outcome = shapes(tmp_path / name)
        assert outcome.status == 2
        assert words in outcome.message(code)


def test_every_truncation_gives_the_bytes_found_and_the_least_expected():
    for size in range(1, len(CLEAN_BYTES)):
        outcome = shapes(CLEAN_BYTES[:size])
        assert outcome.status == 2
        counts = re.search(
            r"(\d+) bytes found and at least (\d+)", outcome.message("truncated-file")
        )
        assert int(counts[1]) == size < int(counts[2]) <= len(CLEAN_BYTES)


def test_damage_never_crashes():
    generator = random.Random(1)
    statuses = set()
    for _ in range(200):
        damaged = bytearray(CLEAN_BYTES)
        for _ in range(generator.randint(1, 3)):
            damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        statuses.add(shapes(bytes(damaged)).status)
    assert statuses == {0, 1, 2}


def test_damage_within_the_graph_is_no_truncation():
    outcome = shapes(CLEAN_BYTES + field(7, b"\x0a\x7f"))
    assert (outcome.status, outcome.codes("error")) == (2, ["corrupt-file"])


def test_standard_input_and_a_pipe_are_as_the_file(tmp_path):
    (tmp_path / "file").write_bytes(CLEAN_BYTES)
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(
        target=(tmp_path / "pipe").write_bytes, args=[CLEAN_BYTES], daemon=True
    ).start()
    for source in (tmp_path / "pipe", tmp_path / "file", CLEAN_BYTES):
        outcome = shapes(source)
        assert (outcome.status, outcome.shape("y")) == (0, [3, "n", 2])


def reversed_nodes(model):
    model.graph.node.reverse()
    return model


def long_domain(model):
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    return model


def unknown_fields(model):
    unknown = field(90, 7) + field(91, b"text") + varint(92 << 3 | 5) + bytes(4)
    node = model.graph.node.pop().SerializeToString() + unknown
    return extended(model, field(1, node) + unknown) + unknown


def known_tags_of_other_wire_types(model):
    node = model.graph.node.pop().SerializeToString() + field(1, 5) + field(5, 5)
    return extended(model, field(1, node) + field(1, 5) + field(11, 5)) + field(7, 5)


def packed_attribute(model):
    node = model.graph.node.pop()
    del node.attribute[:]
    perm = field(1, b"perm") + field(8, bytes([2, 0])) + field(8, 1) + field(20, 7)
    return extended(model, field(1, node.SerializeToString() + field(5, perm)))


def packed_dims_and_unpacked_data(model):
    del model.graph.initializer[:]
    data = b"".join(field(7, element) for element in (0, 2, 3))
    return extended(model, field(5, data + field(1, b"\3") + field(2, 7) + field(8, b"target")))


@pytest.mark.parametrize(
    "encode",
    [
        reversed_nodes,
        long_domain,
        unknown_fields,
        known_tags_of_other_wire_types,
        packed_attribute,
        packed_dims_and_unpacked_data,
    ],
)
def test_an_unusual_encoding_is_as_the_clean_file(encode):
    outcome = shapes(encode(parse(CLEAN)))
    assert (outcome.status, outcome.report["diagnostics"]) == (0, [])
    assert outcome.report["values"] == shapes(CLEAN).report["values"]


def test_a_newer_ir_version_is_read_with_a_warning():
    model = parse(CLEAN)
    model.ir_version = 99
    outcome = shapes(model)
    assert (outcome.status, outcome.codes("warning")) == (0, ["runtime-refuses"])
    assert outcome.report["values"] == shapes(CLEAN).report["values"]


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(6, graph) + field(20, 5)))
    return graph


def nested_types(depth):
    inner = b""
    for _ in range(depth):
        inner = field(4, field(1, inner))
    return field(11, field(1, b"deep") + field(2, inner))


@pytest.mark.parametrize("nest", [nested_graphs, nested_types])
def test_nesting_is_bounded(nest):
    outcome = shapes(extended(parse(CLEAN), nest(5000)))
    assert (outcome.status, outcome.codes("error")) == (2, ["nested-too-deeply"])
