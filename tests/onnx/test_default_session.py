"""What a default ONNX Runtime session refuses does not pass, and the report says why."""

import numpy as np
import onnxruntime
import pytest
from model_files import parse, shapes

import onnx


def run_in_session(model):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source)
    kinds = {"tensor(float)": np.float32, "tensor(int16)": np.int16, "tensor(bool)": bool}
    return session.run(
        None, {x.name: np.ones(x.shape, kinds[x.type]) for x in session.get_inputs()}
    )


def assert_refused(model, severity, code):
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run_in_session(model)
    outcome = shapes(model)
    assert code in outcome.codes(severity)
    assert outcome.status == (severity == "error")
    assert not outcome.report["complete"]
    assert outcome.report["incomplete"]["why"]
    assert shapes(model, "--strict").status == 1


LEGAL = {
    "no-kernel": parse("g (int16[2, 2] x) => (y) { y = Relu(x) }"),
    "runtime-refuses": parse("g (float[2] x) => (y) { y = Relu(x) }", opset=99),
}


@pytest.mark.parametrize("code", LEGAL)
def test_what_only_this_runtime_refuses_is_a_warning(code):
    assert_refused(LEGAL[code], "warning", code)
    assert code not in shapes(LEGAL[code], "--runtime=onnx").codes("warning")


@pytest.mark.parametrize(
    ("code", "nodes"),
    [
        ("repeated-node-name", "[one] a = Relu(x) [one] y = Neg(a)"),
        ("unknown-operator", "y = Rleu(x)"),
        ("unknown-operator", "y = com.microsoft.Geelu(x)"),
        ("opset-missing", "y = acme.Thing(x)"),
        (
            "outer-value-returned",
            "y = If(c) <then_branch = a () => (x) {}, else_branch = b () => (e) { e = Neg(x) }>",
        ),
    ],
)
def test_what_the_standard_forbids_is_an_error(code, nodes):
    assert_refused(parse(f"g (float[2] x, bool c) => (y) {{ {nodes} }}"), "error", code)


def save_externally(text, folder):
    model = parse(text)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
        )
    folder.mkdir()
    path = folder / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    return path


def test_a_size_in_external_data(tmp_path):
    text = "g (float[4] x) => (y) <int64[2] to = {2, 2}> { y = Reshape(x, to) }"
    assert_refused(save_externally(text, tmp_path / "in"), "warning", "runtime-refuses")


def test_external_data_linked_out_of_the_folder(tmp_path):
    text = "g (float[2] x) => (y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    path = save_externally(text, tmp_path / "in")
    assert shapes(path, "--strict").status == 0
    path.with_name("data").symlink_to(path.with_name("data").rename(tmp_path / "data"))
    assert_refused(path, "warning", "external-data-outside")


@pytest.mark.parametrize("stored", ["float[n, 3] a", "float[m, 4] a"])
def test_a_stored_shape_that_the_runtime_would_trust(stored):
    outcome = shapes(f"""g (float[n, 4] x, float[m] z) => (y, w) <{stored}> {{
        a = Relu(x)  y = Shape(a)  w = Neg(z)
    }}""")
    assert not outcome.report["complete"]
    assert "annotate" in outcome.message("stale-shape")


def test_a_constant_has_the_shape_of_its_tensor_whatever_is_stored():
    model = parse("""g (float[2, 3] x) => (y) {
        axes = Constant<value = int64[1] {1}>()
        y = ReduceSum(x, axes)
    }""")
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("axes", 7, []))
    assert run_in_session(model)[0].shape == (2, 1)
    assert shapes(model, "--strict").status == 0


def test_a_size_that_onnx_infers_otherwise_until_it_is_annotated(tmp_path):
    import dimwise

    model = parse("""g (float[1, 1, 10, 10] x) => (y) <float[4] by = {1, 1, 0.7, 0.7}> {
        small = Resize(x, , by)
        size = Shape(small)
        y = ConstantOfShape(size)
    }""")
    assert "loader-misreads" in shapes(model).codes("warning")
    dimwise.annotate(model, tmp_path / "m.onnx")
    repaired = shapes(tmp_path / "m.onnx")
    assert "loader-misreads" not in repaired.codes("warning")
    assert list(run_in_session(tmp_path / "m.onnx")[0].shape) == repaired.shape("y")


def test_a_value_that_folding_loses_until_the_branch_is_inlined(tmp_path):
    import dimwise

    model = parse("""g (float[1, 4] x) => (size, y) <bool c = {1}> {
        v = Neg(x)
        size = Shape(v)
        y = If(c) <then_branch = a () => (p) { p = Abs(v) },
                   else_branch = b () => (q) { q = Exp(v) }>
    }""")
    assert_refused(model, "warning", "loader-misreads")
    dimwise.fold(model, tmp_path / "m.onnx")
    assert shapes(tmp_path / "m.onnx", "--strict").status == 0
    assert run_in_session(tmp_path / "m.onnx")[1].shape == (1, 4)


def test_an_operator_that_runs_as_a_graph_inside_a_sequence_map():
    text = """g (float[2, 4] x) => (y) {{
        rows = SplitToSequence(x)
        y = SequenceMap(rows) <body = each (float[1, 4] row) => (float[1, 4] z) {{ z = {}(row) }}>
    }}"""
    assert_refused(parse(text.format("Mish"), opset=21), "warning", "no-kernel")
    assert shapes(parse(text.format("Neg"), opset=21), "--strict").status == 0


def test_the_optimizer_is_heeded_inside_a_function():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        g (float[a, b] x) => (y) { y = local.F(x) }
        <domain: "local", opset_import: ["" : 21]>
        F (x) => (y) {
            rows = Shape<end = 1>(x)
            same = Constant<value = int64[1] {0}>()
            target = Concat<axis = 0>(rows, same)
            y = Reshape(x, target)
        }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    with pytest.raises(Exception, match="cannot be reshaped"):
        session.run(None, {"x": np.ones((2, 0), np.float32)})
    assert shapes(model, "--strict", "--input-shape=x:2,0").status == 1
    assert shapes(model, "--strict", "--input-shape=x:2,1").status == 0


def test_a_complete_report_gives_no_reason():
    assert "incomplete" not in shapes("g (float[n] x) => (y) { y = Relu(x) }").report
