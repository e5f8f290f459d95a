"""Every way in which a file stores a tensor, inside it or beside it."""

import numpy as np
import pytest
from model_files import field, parse, peak_megabytes, shapes, varint

import onnx
from onnx import TensorProto, helper, numpy_helper

# The shape of y is the contents of w.
REVEAL = """g (float[n, 4] x) => (y, z) {
    sizes = Cast<to = 7>(w)
    y = ConstantOfShape(sizes)
    z = Relu(x)
}"""


def revealing(tensor):
    model = parse(REVEAL, opset=21)
    model.graph.initializer.append(tensor)
    return model


def external(location, dims=(2,), **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.INT64, dims=dims)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def save(model, path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


SIZES = np.array([3, 5], np.int64).tobytes()
NUMBER_TYPES = "INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 FLOAT DOUBLE FLOAT16"


@pytest.mark.parametrize("is_raw", [False, True])
@pytest.mark.parametrize("name", NUMBER_TYPES.split())
def test_constants_are_read_in_both_encodings(name, is_raw):
    tensor = helper.make_tensor("w", TensorProto.DataType.Value(name), [3], [2, 7, 127])
    if is_raw:
        tensor = numpy_helper.from_array(numpy_helper.to_array(tensor), "w")
    assert shapes(revealing(tensor)).shape("y") == [2, 7, 127]


@pytest.mark.parametrize("dtype", helper.get_all_tensor_dtypes())
def test_what_onnx_writes_fits_its_shape_and_a_larger_shape_does_not(dtype):
    elements = np.array([b"a"] * 5) if dtype == TensorProto.STRING else np.ones(5)
    elements = elements.astype(helper.tensor_dtype_to_np_dtype(dtype))
    for tensor in (
        helper.make_tensor("w", dtype, [5], elements),
        numpy_helper.from_array(elements, "w"),
    ):
        model = parse("g (float[n] x) => (y) { y = Relu(x) }")
        model.graph.initializer.append(tensor)
        assert shapes(model).status == 0
        model.graph.initializer[0].dims[0] = 9
        assert shapes(model).codes("error") == ["weight-size-mismatch"]


@pytest.mark.parametrize(
    ("tensor", "code"),
    [
        (TensorProto(name="w", data_type=7, dims=[1], raw_data=SIZES), "weight-size-mismatch"),
        (TensorProto(name="w", data_type=7, dims=[2], float_data=[1, 2]), "weight-size-mismatch"),
        (TensorProto(name="w", data_type=7, dims=[-2]), "bad-weight-shape"),
        (TensorProto(name="w", data_type=7, dims=[2**40, 2**40]), "bad-weight-shape"),
        (TensorProto(name="w", dims=[2]), "bad-weight-type"),
        (external("data", length=8), "weight-size-mismatch"),
        (external("data", offset=-1), "bad-external-data"),
        (external("data", offset=2**63 - 1), "bad-external-data"),
        (external(""), "bad-external-data"),
    ],
)
def test_a_faulty_weight_is_an_error(tensor, code):
    outcome = shapes(revealing(tensor))
    assert outcome.status == 1
    assert "'w'" in outcome.message(code)


def sparse(indices):
    model = parse(REVEAL)
    values = numpy_helper.from_array(np.array([3, 5]), "w")
    places = numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [4]))
    return shapes(model)


def test_sparse_initializers_are_dense_constants():
    assert sparse([0, 2]).shape("y") == [3, 0, 5, 0]
    assert sparse([[1], [3]]).shape("y") == [0, 3, 0, 5]
    assert sparse([0, 4]).codes("error") == ["bad-sparse-weight"]
    assert sparse([0, 1, 2]).codes("error") == ["bad-sparse-weight"]


def test_a_small_external_constant_is_read(tmp_path):
    (tmp_path / "a..b").write_bytes(bytes(8) + SIZES)
    outcome = shapes(save(revealing(external("a..b", offset=8, length=16)), tmp_path / "m.onnx"))
    assert (outcome.shape("y"), outcome.report["diagnostics"]) == ([3, 5], [])


def test_data_is_found_beside_a_link(tmp_path):
    save(revealing(external("m.data")), tmp_path / "blobs/1")
    (tmp_path / "blobs/2").write_bytes(SIZES)
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot/m.data").symlink_to("../blobs/2")
    assert shapes(tmp_path / "snapshot/m.onnx").shape("y") == [3, 5]


def test_absent_data_leaves_only_what_needs_it_unknown(tmp_path):
    outcome = shapes(save(revealing(external("m.data")), tmp_path / "m.onnx"))
    assert outcome.status == 0
    assert "external-data-absent" in outcome.codes("note")
    assert (outcome.shape("w"), outcome.shape("z")) == ([2], ["n", 4])
    assert not any(isinstance(size, int) for size in outcome.shape("y"))


@pytest.mark.parametrize(
    ("contents", "code", "words"),
    [
        (SIZES[:9], "external-data-too-short", "9 bytes and the model needs at least 16"),
        (b"version https://git-lfs.github.com/spec/v1\n", "external-data-lfs-pointer", "Git LFS"),
    ],
)
def test_unusable_data_is_an_error(contents, code, words, tmp_path):
    (tmp_path / "m.data").write_bytes(contents)
    outcome = shapes(save(revealing(external("m.data")), tmp_path / "m.onnx"))
    assert outcome.status == 1
    assert words in outcome.message(code)


@pytest.mark.parametrize("location", ["{}/data", "../data", "sub/../../data", "..\\data"])
def test_a_location_outside_the_folder_is_refused(location, tmp_path):
    (tmp_path / "data").write_bytes(SIZES)
    model = revealing(external(location.format(tmp_path)))
    outcome = shapes(save(model, tmp_path / "model/m.onnx"))
    assert (outcome.status, outcome.codes("error")) == (1, ["unsafe-data-location"])
    assert outcome.shape("y") != [3, 5]


LOOKUP = "g (int64[n] x) => (y) { y = Gather(w, x) }"


def with_external_weight(folder, size):
    model = parse(LOOKUP)
    model.graph.initializer.append(external("m.data", dims=[size // 32, 4]))
    with open(folder / "m.data", "wb") as data:
        data.truncate(size)
    return save(model, folder / "m.onnx")


def test_external_data_over_2_gb_costs_no_memory(tmp_path):
    small = peak_megabytes(with_external_weight(tmp_path, 2**10))
    path = with_external_weight(tmp_path, 5 * 2**30)
    assert peak_megabytes(path) < small + 10
    assert shapes(path).shape("w") == [5 * 2**30 // 32, 4]


@pytest.mark.parametrize(("dtype", "tag", "width"), [(1, 9, 4), (1, 4, 4), (7, 7, 1)])
def test_large_weights_in_the_file_are_not_touched(dtype, tag, width, tmp_path):
    def with_weight(size):
        head = onnx.TensorProto(name="w", data_type=dtype, dims=[size // width // 4, 4])
        prefix = head.SerializeToString() + field(tag, b"")[:-1] + varint(size)
        for outer in (5, 7):
            prefix = field(outer, b"")[:-1] + varint(len(prefix) + size) + prefix
        with open(tmp_path / "m.onnx", "wb") as file:
            file.truncate(file.write(parse(LOOKUP).SerializeToString() + prefix) + size)
        return peak_megabytes(tmp_path / "m.onnx")

    assert with_weight(2**28) < with_weight(2**10) + 20
