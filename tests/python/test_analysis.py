"""`analyze`, its options and its results."""

import dataclasses
import json
import os
import pickle
import subprocess

import dimwise
import numpy as np
import pytest

import onnx
from tests.onnx.model_files import PROGRAM, with_axes
from tests.python.models import DECODER, ROOT, UNET, parse

MISMATCH = "g (float[n, 3] a, float[4, 5] b) => (y) { t = Relu(a) [product] y = MatMul(t, b) }"
RESHAPE = "g (float[n, 6] x, int64[2] to) => (y) <int64[2] to = {-1, 3}> { y = Reshape(x, to) }"
BRANCH = """g (float[n] x, bool pick) => (y) {
    [choice] y = If(pick) <then_branch = a () => (twice) { twice = Concat<axis=0>(x, x) },
                           else_branch = b () => (once) { once = Relu(x) }>
}"""


def printed(*words):
    done = subprocess.run([PROGRAM, *words], capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def unet():
    return dimwise.analyze(UNET)


class BytesPath:
    def __fspath__(self):
        return bytes(UNET)


@pytest.mark.parametrize(
    "model",
    [
        str(UNET),
        BytesPath(),
        UNET.read_bytes(),
        bytearray(UNET.read_bytes()),
        memoryview(UNET.read_bytes()),
        onnx.load(UNET),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_form_of_a_model_gives_the_same(model, unet):
    assert dimwise.analyze(model).to_json() == unet.to_json()


def test_values_conditions_and_symbols():
    a = dimwise.analyze(DECODER, dims={"batch": (1, 8)})
    assert (a.ok, a.complete, a.diagnostics, a.cautions) == (True, True, (), ())
    logits = a.values["logits"]
    assert (logits.name, logits.kind, logits.dtype) == ("logits", "tensor", "float32")
    assert logits.shape == ("batch", "seq", 100)
    assert repr(logits) == "<Value 'logits': float32 [batch, seq, 100]>"
    assert a.outputs["present.0.key"].shape == ("batch", 2, "past + seq", 8)
    assert list(a.inputs)[:2] == ["input_ids", "past.0.key"]
    why = "needs its indices to lie on an axis of size 128"
    assert a.conditions == (
        dimwise.Condition("past + seq <= 128", "/positions/Gather", "Gather", why, False),
    )
    assert a.symbols["batch"] == dimwise.Symbol("batch", "input", 1, 8, "batch", None, None)
    assert "past >= 0" in a.assumptions


def test_values_are_a_mapping_that_agrees_with_the_json():
    a = dimwise.analyze(DECODER)
    looked_up = a.values["logits"]
    assert "logits" in a.values and "nothing" not in a.values and 3 not in a.values
    assert a.values.get("nothing") is None
    listed = {name: {"dtype": v.dtype, "shape": list(v.shape)} for name, v in a.values.items()}
    assert listed == json.loads(a.to_json())["values"]
    assert len(a.values) == len(listed) and a.values["logits"] == looked_up
    assert repr(a.values).startswith(f"<{len(listed)} values:\n  'input_ids': int64 [batch, seq]\n")
    assert pickle.loads(pickle.dumps(looked_up)) == looked_up
    with pytest.raises(dataclasses.FrozenInstanceError):
        looked_up.shape = ()


def test_unknown_sizes_containers_and_contents():
    a = dimwise.analyze(
        parse("""g (float[n] x, seq(float[3]) items) => (lost, found, list) {
            [mystery] lost = acme.Mystery(x)
            [find] found = NonZero(x)
            list = SequenceConstruct(x, x)
        }""")
    )
    lost, found, sequence = a.outputs.values()
    assert (lost.dtype, lost.shape, lost.unknown.node) == (None, None, "mystery")
    count = a.symbols[found.shape[1]]
    assert (count.origin, count.min, count.max, count.op) == ("data", 0, "n", "NonZero")
    assert (sequence.kind, sequence.length, a.inputs["items"].shape) == ("sequence", 2, (3,))
    assert [(d.severity, d.code, d.node) for d in a.diagnostics] == [
        ("warning", "no-rule", "mystery")
    ]
    assert not a.complete and a.accepts(n=3) is True and a.runs(n=3) is None
    assert a.cost().peak_bytes.amount is None and "items" in a.cost().peak_bytes.unknown.why


def test_accepted_and_nearest_sizes(unet):
    assert unet.accepts(batch=2, height=np.int64(96)) and not unet.accepts(height=100)
    assert unet.runs(height=8, width=8) is True and unet.runs({"height": 9}) is False
    assert unet.nearest(height=100) == dimwise.Nearest({"height": 96}, {"height": 104}, False)
    assert not unet.nearest(height=96)


def test_cost(unet):
    assert unet.cost().peak_bytes.amount == "96*batch*height*width"
    cost = unet.cost(batch=1, height=8, width=16)
    assert cost.peak_bytes == dimwise.Figure(96 * 128, False, 96 * 128, None)
    assert cost.peaks[0] == dimwise.Peak(96 * 128, "/up.2/Concat", "Concat")
    stated = json.loads(unet.to_json())["cost"]
    for name in (field.name for field in dataclasses.fields(cost) if field.name != "peaks"):
        assert getattr(unet.cost(), name).amount == stated[name]


@pytest.mark.parametrize("limit", [512 * 2**20, "512MiB"])
def test_the_largest_size_that_fits(limit):
    a = dimwise.analyze(UNET, dims={"batch": 1, "width": 1024}, max_memory=limit)
    assert a.memory_fit == dimwise.MemoryFit(512 * 2**20, False, {"height": 1272})


def test_explain():
    found = dimwise.analyze(DECODER).explain("present.0.key")
    assert [step.size for step in found.axes[2]] == ["past", "seq", "past + seq"]
    assert found.axes[2][0] == dimwise.TraceStep("past", None, None, "past.0.key", 2)
    assert (found.op, found.outputs) == ("Identity", (found.value,))
    assert f"{found!r}\n" == printed("explain", DECODER, "present.0.key")


@pytest.mark.parametrize(
    ("model", "options", "flags"),
    [
        (UNET, {"dims": {"batch": 4, "height": (8, 64)}}, "--dim batch=4 --dim height=8..64"),
        (UNET, {"dims": {"batch": (0, None)}}, "--dim batch=0.."),
        (UNET, {"dims": {"height": range(8, 65)}}, "--dim height=8..64"),
        (UNET, {"dims": {"height": 100}}, "--dim height=100"),
        (UNET, {"input_shapes": {"image": (1, 3, 8, 16)}}, "--input-shape image:1,3,8,16"),
        (UNET, {"assume": "height==width"}, "--assume height==width"),
        (UNET, {"assume": ["height==8", "batch<3"]}, "--assume height==8 --assume batch<3"),
        (UNET, {"strict": True}, "--strict"),
        (UNET, {"max_memory": "1kB"}, "--max-memory 1kB"),
        (UNET, {"policy": ROOT / "examples/embedded.toml"}, "--policy examples/embedded.toml"),
        (RESHAPE, {"freeze_initializers": True}, "--freeze-initializers"),
        (RESHAPE, {"values": {"to": ["2*n", 3]}}, "--value to=2*n,3"),
        (RESHAPE, {"values": {"to": np.array([-1, 2])}}, "--value to=-1,2"),
        (BRANCH, {"values": {"pick": True}}, "--value pick=1"),
        (BRANCH, {"bodies": True}, "--bodies"),
    ],
)
def test_options_do_what_the_flags_do(model, options, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    if isinstance(model, str):
        onnx.save(parse(model), model := tmp_path / "model.onnx")
    report = dimwise.analyze(model, **options).to_json()
    assert report + "\n" == printed("shapes", model, "--json", *flags.split())
    assert report != dimwise.analyze(model).to_json()


def test_views_are_those_of_the_command_line(unet, tmp_path):
    assert f"{unet!r}\n" == printed("check", UNET)
    assert unet.to_text(all_values=True) == printed("shapes", UNET)
    assert unet.to_json(all_values=False) + "\n" == printed("check", UNET, "--json")
    printed("header", UNET, "-o", tmp_path / "unet.hpp")
    assert unet.to_header("unet_shapes") == (tmp_path / "unet.hpp").read_text()
    assert "<title>unet.onnx" in unet.to_html() and "<title>a &lt; b" in unet.to_html("a < b")
    assert "height % 8 == 0" in unet._repr_html_() and "<script" not in unet._repr_html_()


def test_faults_of_the_model_are_raised_only_on_request(unet):
    a = dimwise.analyze(parse(MISMATCH))
    assert not a.ok and repr(a).startswith("error: MatMul product")
    with pytest.raises(dimwise.ModelError, match="MatMul product") as caught:
        a.raise_for_errors()
    assert (caught.value.code, caught.value.diagnostics) == ("shape-mismatch", a.diagnostics)
    with pytest.raises(dimwise.ShapeError, match="try 96 or 104") as caught:
        dimwise.analyze(UNET, dims={"height": 100}).raise_for_errors()
    assert caught.value.nearest.above == {"height": 104}
    unet.raise_for_errors()


def with_options(**options):
    return lambda a: dimwise.analyze(UNET, **options)


@pytest.mark.parametrize(
    ("call", "kind", "code"),
    [
        (lambda a: dimwise.analyze("absent.onnx"), FileNotFoundError, "file-not-found"),
        (lambda a: dimwise.analyze("-"), FileNotFoundError, "file-not-found"),
        (lambda a: dimwise.analyze(os.fsdecode(b"\xff")), FileNotFoundError, "file-not-found"),
        (lambda a: dimwise.analyze(f"{UNET}\0"), ValueError, "invalid-option"),
        (lambda a: dimwise.analyze(ROOT), ValueError, "not-a-model"),
        (lambda a: dimwise.analyze(b""), ValueError, "not-a-model"),
        (lambda a: dimwise.analyze(UNET.read_bytes()[:999]), ValueError, "truncated-file"),
        (lambda a: dimwise.analyze(None), TypeError, "wrong-type"),
        (lambda a: dimwise.analyze(onnx.GraphProto()), TypeError, "wrong-type"),
        (with_options(dim={"batch": 1}), TypeError, "usage"),
        (with_options(dims={"bach": 1}), KeyError, "unknown-symbol"),
        (with_options(dims={"batch": 1.5}), TypeError, "wrong-type"),
        (with_options(dims={"batch": 2**63}), ValueError, "invalid-option"),
        (with_options(dims={"batch": -1}), ValueError, "invalid-option"),
        (with_options(dims={"batch": (8, 1)}), ValueError, "invalid-option"),
        (with_options(dims={"batch": (1, 2, 3)}), ValueError, "invalid-option"),
        (with_options(dims={"batch": range(1, 9, 2)}), ValueError, "invalid-option"),
        (with_options(dims={0: 1}), TypeError, "wrong-type"),
        (with_options(dims=["batch"]), TypeError, "wrong-type"),
        (with_options(input_shapes={"img": [1]}), KeyError, "unknown-input"),
        (with_options(input_shapes={"image": [1]}), dimwise.ShapeError, "input-shape-mismatch"),
        (with_options(input_shapes={"image": "1x3"}), TypeError, "wrong-type"),
        (with_options(assume="height =="), ValueError, "bad-formula"),
        (with_options(max_memory="much"), ValueError, "invalid-option"),
        (with_options(max_memory=-1), ValueError, "invalid-option"),
        (with_options(progress=1), TypeError, "wrong-type"),
        (with_options(rules={"Relu": 1}), TypeError, "wrong-type"),
        (lambda a: a.values["nothing"], KeyError, "unknown-name"),
        (lambda a: a.values["\ud800"], ValueError, "invalid-option"),
        (lambda a: a.explain("nothing"), KeyError, "unknown-name"),
        (lambda a: a.accepts(depth=1), KeyError, "unknown-symbol"),
        (lambda a: a.accepts(height=-1), ValueError, "invalid-option"),
        (lambda a: a.cost(height="8"), TypeError, "wrong-type"),
        (lambda a: a.nearest({"height": 8}, height=9), ValueError, "conflicting-sizes"),
        (lambda a: a.to_header("not a name"), ValueError, "usage"),
    ],
)
def test_errors_are_built_in_exceptions_with_a_code(call, kind, code, unet):
    with pytest.raises(kind) as caught:
        call(unet)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, dimwise.Error) and isinstance(error, kind)
        assert (error.code, str(error)) == (code, caught.value.args[0])


def test_symbols_that_cannot_be_keywords():
    a = dimwise.analyze(with_axes(x=["batch size", "lambda", "sizes", "self"]))
    assert a.values["x"].shape == ("batch_size", "lambda_", "sizes", "self")
    cost = a.cost({"batch size": 2, "lambda": 3}, sizes=5, self=7)
    assert cost.peak_bytes.amount == 2 * 4 * 210
    assert a.accepts({"batch_size": 1}, sizes=1, self=1)


def test_names_that_are_not_utf8_can_be_passed_back():
    model = with_axes(QQ=["ZZ"]).SerializeToString()
    a = dimwise.analyze(model.replace(b"QQ", b"\xff\x1b").replace(b"ZZ", b"n\xfe"))
    (name,) = a.inputs
    assert os.fsencode(name) == b"\xff\x1b" and a.values[name].name == name
    (symbol,) = a.symbols.values()
    assert a.accepts({symbol.dim_param: 2}) and a.accepts({b"n\xfe": 2})
    assert a.guard().check({name: np.zeros(3, np.float32)}) == {symbol.name: 3}
    with pytest.raises(dimwise.ShapeError) as caught:
        a.guard().check({})
    assert caught.value.tensor == name
    views = [a, a.values, a.inputs, a.symbols, a.explain(name), caught.value]
    for text in [*map(str, views), a.to_json(), a.to_html(), a._repr_html_()]:
        assert text.encode()
