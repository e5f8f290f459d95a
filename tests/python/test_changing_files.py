"""What happens to a model's files, during a call or after it, spoils no result."""

import os
import pickle
import shutil

import dimwise
import numpy as np
import pytest

import onnx
from onnx import helper, numpy_helper
from tests.python.models import parse, run_script
from tests.rewrite.test_files import sparse_file

# Each constant is as large as inference reads, and lies in a branch that only n == 0 takes.
LOOKUP = """g (float[n, 1] x, float[rows] table, float[m] v) => (y, picked, parts) {
    t = Add(x, w)
    y = Identity(t)
    size = Size(x)
    none = Constant<value_int = 0>()
    is_empty = Equal(size, none)
    picked, parts = If(is_empty) <
        then_branch = a () => (p, q) {
            p = Gather(table, indices)
            q = SplitToSequence(v, lengths)
        },
        else_branch = b () => (r, s) { r = Identity(table)  s = SequenceConstruct(v) }>
}"""
ARRAYS = {
    "w": np.random.default_rng(0).random(300_000, np.float32),
    "indices": np.arange(2**16),
    "lengths": np.full(2**12, 2),
}
REWRITES = [dimwise.annotate, dimwise.fix, dimwise.fold]
PINNED = {"dims": {"n": 2}}


def write_model(path, storage="raw"):
    model = parse(LOOKUP)
    for name, array in ARRAYS.items():
        tensor = numpy_helper.from_array(array, name)
        if storage == "typed":
            tensor = helper.make_tensor(name, tensor.data_type, array.shape, array)
        model.graph.initializer.append(tensor)
    onnx.save(model, path, save_as_external_data=storage == "external", location="data")
    return path


def feeds(rows):
    shapes = {"x": (0, 1), "table": (rows,), "v": (2**13,)}
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def overwrite(path):
    with open(path, "r+b") as file:
        file.write(b"\1" * path.stat().st_size)
    os.utime(path, (1, 1))


def rename_and_empty(path):
    os.truncate(path.rename(path.with_suffix(".moved")), 0)


CHANGES = [lambda path: os.utime(path, (1, 1)), overwrite, rename_and_empty, os.unlink]


@pytest.mark.parametrize("storage", ["raw", "typed", "external"])
@pytest.mark.parametrize("change", CHANGES)
def test_an_analysis_and_its_guard_need_no_file(change, storage, tmp_path):
    path = write_model(tmp_path / "m.onnx", storage)
    expected = dimwise.analyze(path).to_json()
    analysis = dimwise.analyze(path)
    guard = analysis.guard()
    for file in list(tmp_path.iterdir()):
        change(file)
    for one in (analysis, pickle.loads(pickle.dumps(analysis))):
        assert one.to_json() == expected
        # ONNX Runtime does not load a model whose sizes lie in external data.
        assert one.runs(n=0, rows=2**16, m=2**13) is (None if storage == "external" else True)
        assert one.runs(n=0, rows=2**16 - 1, m=2**13) is False
        assert one.runs(n=0, rows=2**16, m=2**13 + 1) is False
    assert guard.check(feeds(2**16)).output_shape("picked") == (2**16,)
    with pytest.raises(dimwise.ShapeError):
        guard.check(feeds(2**16 - 1))


def test_no_file_stays_open_or_mapped(tmp_path):
    path = write_model(tmp_path / "m.onnx")
    before = os.listdir("/proc/self/fd")
    kept = [dimwise.analyze(path), dimwise.fold(path), dimwise.fold(path, tmp_path / "o").analysis]
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) not in maps.read()
    assert os.listdir("/proc/self/fd") == before
    assert kept[0].ok


@pytest.mark.parametrize("storage", ["raw", "typed"])
@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize(
    ("output", "target"), [(None, "m"), ("m", "m"), ("out", "m"), ("out", "out")]
)
def test_a_result_can_be_written_over_any_file(output, target, rewrite, storage, tmp_path):
    path = write_model(tmp_path / "m", storage)
    expected = rewrite(path.read_bytes(), **PINNED).to_bytes()
    result = rewrite(path, output and tmp_path / output, **PINNED)
    with open(tmp_path / target, "wb") as file:
        file.write(result.to_bytes())
    assert (tmp_path / target).read_bytes() == expected
    weights = {one.name: one for one in onnx.load(tmp_path / target).graph.initializer}
    assert np.array_equal(numpy_helper.to_array(weights["w"]), ARRAYS["w"])


@pytest.mark.parametrize("change", CHANGES)
def test_an_unsaved_result_is_saved_whatever_became_of_the_original(change, tmp_path):
    path = write_model(tmp_path / "m.onnx")
    expected, result = dimwise.fold(path.read_bytes()).to_bytes(), dimwise.fold(path)
    change(path)
    result.save(path)
    assert path.read_bytes() == expected


def test_external_data_is_found_after_a_change_of_folder(tmp_path, monkeypatch):
    for name in ("from", "to"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(write_model(tmp_path / "from/m.onnx", "external").parent)
    result = dimwise.annotate("m.onnx")
    monkeypatch.chdir(tmp_path / "to")
    assert [note.code for note in result.save("m.onnx")] == ["external-data-copied"]


@pytest.mark.parametrize("storage", ["raw", "typed", "external"])
@pytest.mark.parametrize("change", [overwrite, lambda path: os.truncate(path, 0)])
def test_a_change_during_a_scan_is_an_error(change, storage, tmp_path):
    path = write_model(tmp_path / "m.onnx", storage)
    weights = tmp_path / "data" if storage == "external" else path
    with pytest.raises(dimwise.FileError, match="changed while it was being read") as caught:
        dimwise.analyze(path, policy={"scan_weights": True}, progress=lambda *_: change(weights))
    assert caught.value.code == "file-changed"


@pytest.mark.parametrize("output", [None, "out"])
def test_a_change_during_a_rewrite_is_an_error_and_nothing_is_written(output, tmp_path):
    path = write_model(tmp_path / "m.onnx")
    with pytest.raises(dimwise.FileError, match="changed while it was being read"):
        dimwise.fold(path, output and tmp_path / output, rules={"Add": lambda _: overwrite(path)})
    assert list(tmp_path.iterdir()) == [path]


def test_copying_over_a_model_never_kills_its_reader(tmp_path):
    source = write_model(tmp_path / "source.onnx")
    script = """
        import shutil, sys, threading, dimwise
        source, path = sys.argv[1:]
        expected, done = dimwise.annotate(source).to_bytes(), threading.Event()
        def copy():
            while not done.wait(0.002):
                shutil.copyfile(source, path)
        threading.Thread(target=copy).start()
        outcomes = set()
        try:
            for _ in range(300):
                try:
                    outcomes.add(dimwise.annotate(path).to_bytes() == expected)
                except dimwise.Error as error:
                    outcomes.add(error.code)
        finally:
            done.set()
        print(outcomes - {True, "file-changed", "truncated-file", "not-a-model"})
    """
    assert run_script(script, source, shutil.copy(source, tmp_path / "m.onnx")) == "set()\n"


@pytest.mark.parametrize(
    "call", ["fold(source, output)", "infer_shapes_path(source, output, strict_mode=True)"]
)
def test_a_rewrite_to_a_path_streams_the_weights(call, tmp_path):
    script = f"""
        import re, sys, dimwise
        source, output = sys.argv[1:]
        dimwise.{call}
        with open("/proc/self/status") as status:
            print(re.search(r"VmHWM:\\s*(\\d+)", status.read())[1])
    """

    def peak_megabytes(weight_bytes):
        source = sparse_file(tmp_path / "m.onnx", weight_bytes)
        return int(run_script(script, source, os.devnull)) / 1024

    assert peak_megabytes(1 << 28) < peak_megabytes(16) + 32
