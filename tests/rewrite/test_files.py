"""Nothing of a model is lost, and its file is replaced at once or not at all."""

import contextlib
import os
import resource
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import onnx
from tests.onnx.model_files import PROGRAM, contents_of, field, parse, varint
from tests.rewrite.rewriting import as_bytes, rewrite, run

SMALL = """g (float[n, 4] x) => (float[n, 4] y) {
    t = Add(x, w)
    y = Neg(t)
}"""


def weighted(location=None, offset=0):
    model = parse(SMALL)
    weight = onnx.numpy_helper.from_array(np.arange(4, dtype=np.float32), "w")
    if location is not None:
        onnx.external_data_helper.set_external_data(weight, location, offset, 16)
        weight.ClearField("raw_data")
    model.graph.initializer.append(weight)
    return model


def with_data(folder, location="w.bin"):
    (folder / location).parent.mkdir(parents=True, exist_ok=True)
    (folder / location).write_bytes(np.arange(4, dtype=np.float32).tobytes())
    (folder / "m.onnx").write_bytes(as_bytes(weighted(location)))
    return folder / "m.onnx"


def sparse_file(path, weight_bytes):
    """A model with one vast weight, which takes no room on the disk."""
    tensor = field(1, weight_bytes) + field(2, 2) + field(8, b"vast")
    tensor += varint(9 << 3 | 2) + varint(weight_bytes)
    graph = varint(5 << 3 | 2) + varint(len(tensor) + weight_bytes) + tensor
    head = as_bytes(weighted()) + varint(7 << 3 | 2) + varint(len(graph) + weight_bytes) + graph
    path.write_bytes(head)
    os.truncate(path, len(head) + weight_bytes)
    return path


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def messages_in(message):
    yield message
    for descriptor, value in message.ListFields():
        if descriptor.message_type is not None:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from messages_in(item)


def test_unknown_fields_and_descriptions_survive_at_every_level():
    model = parse("""g (float[n, 4] x, bool c) => (float[a, b] y) <float[1, 4] s> {
        s = local.Negate(x)
        y = If(c) <then_branch = a () => (float[p, q] t) { u = Relu(s)  t = Neg(u) },
                   else_branch = b () => (float[p, q] e) { e = Add(s, w) }>
    }
    <domain: "local", opset_import: ["" : 18]>
    Negate (v) => (r) { h = Neg(v)  r = Identity(h) }""")
    model.graph.initializer.extend(weighted().graph.initializer)
    model.metadata_props.add(key="licence", value="none")
    marks = []
    for index, message in enumerate(list(messages_in(model))):
        marks.append(field(999, f"unknown {index};".encode()))
        message.MergeFromString(marks[-1])
        for name in {"doc_string", "denotation"} & set(message.DESCRIPTOR.fields_by_name):
            marks.append(f"{name} {index};".encode())
            setattr(message, name, marks[-1].decode())
    for command, flags in [("annotate", []), ("fix", ["--dim", "n=2"])]:
        result = rewrite(command, model, *flags)
        assert result.shapes["u"] == result.shapes["s"] == result.shapes["x"]
        assert [mark for mark in marks if result.data.count(mark) != 1] == []
        assert result.model.metadata_props == model.metadata_props
        assert as_bytes(model.graph.initializer[0]) in result.data


def test_no_change_gives_the_same_bytes_however_they_are_encoded():
    done = rewrite("annotate", weighted()).data
    padded_length = varint(7 << 3 | 2) + b"\x86\x80\x00" + field(10, b"text")
    odd = field(1, 10) + field(500, 7) + done + padded_length + field(7, b"")
    assert rewrite("annotate", odd).data == odd


def test_a_graph_in_several_pieces_is_merged():
    model = weighted()
    last = as_bytes(model.graph.node.pop())
    result = rewrite("annotate", as_bytes(model) + field(7, field(1, last)))
    assert [node.op_type for node in result.model.graph.node] == ["Add", "Neg"]
    assert result.shapes["t"] == ["n", 4]


@pytest.mark.parametrize("location", ["w.bin", "weights/part/w.bin"])
def test_external_data_follows_to_another_folder(tmp_path, location):
    source = with_data(tmp_path / "from", location)
    (tmp_path / "to").mkdir()
    output = tmp_path / "to" / "out.onnx"
    assert b"was copied" in run("annotate", source, "-o", output).stderr
    assert run("annotate", source, "-o", output).returncode == 0
    (tmp_path / "from" / location).unlink()
    onnx.checker.check_model(output, full_check=True)
    (y,) = onnxruntime.InferenceSession(output).run(None, {"x": np.ones((1, 4), np.float32)})
    assert y.tolist() == [[-1, -2, -3, -4]]


def download_cache(root):
    """Two revisions that share both files, which are read-only."""
    with_data(root / "blobs")
    for name in ("m.onnx", "w.bin"):
        (root / "blobs" / name).chmod(0o444)
        for revision in ("old", "new"):
            (root / revision).mkdir(exist_ok=True)
            (root / revision / name).symlink_to(f"../blobs/{name}")


@pytest.mark.posix
@pytest.mark.parametrize("output", ["new/m.onnx", "new/fixed.onnx", "old/m.onnx", "m.onnx"])
def test_a_rewrite_in_a_download_cache_loads_and_changes_no_other_model(tmp_path, output):
    download_cache(tmp_path)
    blobs, output = contents_of(tmp_path / "blobs"), tmp_path / output
    done = run("fix", tmp_path / "new/m.onnx", "--dim", "n=1", "-o", output)
    assert (done.returncode, contents_of(tmp_path / "blobs")) == (0, blobs)
    assert b"the external data 'w.bin' was" in done.stderr
    onnx.checker.check_model(output, full_check=True)
    for path in (output, tmp_path / "old/m.onnx", tmp_path / "new/m.onnx"):
        session = onnxruntime.InferenceSession(path)
        assert session.get_inputs()[0].shape == [1 if path == output else "n", 4]
        assert path.is_symlink() == (path != output)
        (y,) = session.run(None, {"x": np.ones((1, 4), np.float32)})
        assert y.tolist() == [[-1, -2, -3, -4]]


def other_file(root):
    (root / "to/sub").mkdir()
    (root / "to/sub/w.bin").write_bytes(b"0123456789abcdef")


def link_to_another_file(root):
    other_file(root)
    (root / "to/sub/w.bin").rename(root / "other")
    (root / "to/sub/w.bin").symlink_to("../../other")


def linked_folder(root):
    (root / "elsewhere").mkdir()
    (root / "to/sub").symlink_to("../elsewhere")


def link_out_of_the_folder(root):
    (root / "from/sub/w.bin").rename(root / "private")
    (root / "from/sub/w.bin").symlink_to("../../private")


def location_out_of_the_folder(root):
    (root / "from/m.onnx").write_bytes(as_bytes(weighted("../from/sub/w.bin")))


@pytest.mark.parametrize(
    ("prepare", "output", "said"),
    [
        (other_file, "to/out.onnx", "has other contents"),
        (link_to_another_file, "to/out.onnx", "has other contents"),
        pytest.param(linked_folder, "to/out.onnx", "is a link or a file", marks=pytest.mark.posix),
        (link_out_of_the_folder, "to/out.onnx", "leads out of the model's folder"),
        (location_out_of_the_folder, "to/out.onnx", "must not hold '..'"),
        (lambda root: None, "from/sub/w.bin", "would be overwritten"),
        (lambda root: None, "absent/out.onnx", "its folder does not exist"),
        (lambda root: None, "to", "directory"),
    ],
)
def test_a_failure_leaves_the_disk_as_it_was(tmp_path, prepare, output, said):
    source = with_data(tmp_path / "from", "sub/w.bin")
    (tmp_path / "to").mkdir()
    prepare(tmp_path)
    before = contents_of(tmp_path)
    done = run("annotate", source, "-o", tmp_path / output)
    assert done.returncode != 0
    assert said in done.stderr.decode()
    assert contents_of(tmp_path) == before


def test_the_model_does_not_take_the_name_of_its_copied_data(tmp_path):
    source = with_data(tmp_path / "from")
    assert b"would be overwritten" in run("annotate", source, "-o", tmp_path / "w.bin").stderr
    assert listing(tmp_path) == ["from", "from/m.onnx", "from/w.bin"]


def test_missing_data_is_said(tmp_path):
    source = with_data(tmp_path / "from")
    assert b"goes to no folder" in run("annotate", source, "-o", "-").stderr
    (tmp_path / "from/w.bin").unlink()
    done = run("annotate", source, "-o", tmp_path / "out.onnx")
    assert done.returncode == 0
    assert b"does not load until" in done.stderr


@pytest.mark.posix
@pytest.mark.parametrize("name", ["m.onnx", "link.onnx"])
def test_in_place_replaces_only_the_name_given_and_keeps_the_permissions(tmp_path, name):
    source = with_data(tmp_path)
    source.chmod(0o640)
    (tmp_path / "link.onnx").symlink_to("m.onnx")
    path = tmp_path / name
    assert run("annotate", path, "-o", path).returncode == 0
    assert path.lstat().st_mode == stat.S_IFREG | 0o640
    assert len(onnx.load(path).graph.value_info) == 1
    assert len(onnx.load(source).graph.value_info) == (path == source)
    assert listing(tmp_path) == ["link.onnx", "m.onnx", "w.bin"]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    assert run("annotate", "-", "-o", pipe, input=as_bytes(weighted())).returncode == 0
    assert os.read(reader, 4096) == rewrite("annotate", weighted()).data
    os.close(reader)
    assert pipe.is_fifo()


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.posix
def test_a_full_disk_leaves_the_old_file(tmp_path):
    source = sparse_file(tmp_path / "m.onnx", 1 << 16)
    before = source.read_bytes()
    done = run("annotate", source, "-o", source, preexec_fn=limit_files(4096))
    assert done.returncode == 2
    assert b"cannot be written: File too large" in done.stderr
    assert (source.read_bytes(), listing(tmp_path)) == (before, ["m.onnx"])


@pytest.mark.posix
def test_a_disk_too_full_for_the_data_leaves_nothing(tmp_path):
    source = with_data(tmp_path / "from", "sub/w.bin")
    os.truncate(tmp_path / "from/sub/w.bin", 1 << 16)
    (tmp_path / "to").mkdir()
    done = run("annotate", source, "-o", tmp_path / "to/m.onnx", preexec_fn=limit_files(4096))
    assert (done.returncode, listing(tmp_path / "to")) == (2, [])


def has_begun_to_write(process, folder, source):
    with contextlib.suppress(OSError):
        for entry in Path(f"/proc/{process.pid}/fd").iterdir():
            target = os.readlink(entry)
            if target.startswith(str(folder)) and target != str(source) and entry.stat().st_size:
                return True
    return False


def test_a_kill_leaves_the_old_file(tmp_path):
    source = sparse_file(tmp_path / "m.onnx", 1 << 30)
    before = source.stat()
    with subprocess.Popen([PROGRAM, "annotate", source, "-o", source]) as process:
        while process.poll() is None and not has_begun_to_write(process, tmp_path, source):
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    after = source.stat()
    assert (after.st_ino, after.st_size) == (before.st_ino, before.st_size)
    assert after.st_mtime_ns == before.st_mtime_ns


def test_weights_are_streamed(tmp_path):
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )

    def peak_megabytes(weight_bytes):
        source = sparse_file(tmp_path / "m.onnx", weight_bytes)
        command = [sys.executable, "-S", "-c", script, PROGRAM, "annotate", source, "-o", "-"]
        return int(subprocess.check_output(command, timeout=120)) / 1024

    assert peak_megabytes(1 << 28) < peak_megabytes(16) + 32


def test_a_result_beyond_2_gib_is_refused(tmp_path):
    source = sparse_file(tmp_path / "m.onnx", 1 << 30)
    sparse_file(source, 2**31 - 1 - (source.stat().st_size - (1 << 30)))
    assert source.stat().st_size == 2**31 - 1
    done = run("annotate", source, "-o", tmp_path / "out.onnx")
    assert done.returncode != 0
    assert b"as external data" in done.stderr
    assert listing(tmp_path) == ["m.onnx"]
