"""`config`: Triton's settings pass its schema and its rules, and a profile's corners run."""

import json
import shlex
from pathlib import Path

import dimwise
import numpy as np
import onnxruntime
import pytest
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

from tests.onnx.model_files import parse

EXAMPLES = Path(__file__).parents[2] / "examples"
UNET, DECODER = EXAMPLES / "unet.onnx", EXAMPLES / "decoder.onnx"
ROWS = "g (float[batch, 4] x) => (float[batch, 4] y) { y = Softmax(x) }"


def triton(model, **options):
    """Parses the config, and holds it to what the server and its backend check on loading."""
    source = model.read_bytes() if isinstance(model, Path) else model.SerializeToString()
    text = dimwise.config("triton", source, **options).text
    config = text_format.Parse(text, model_config_pb2.ModelConfig())
    session = onnxruntime.InferenceSession(source)
    assert [port.name for port in config.input] == [one.name for one in session.get_inputs()]
    for ports, infos in (
        (config.input, session.get_inputs()),
        (config.output, session.get_outputs()),
    ):
        shapes = {
            x.name: [size if isinstance(size, int) else -1 for size in x.shape] for x in infos
        }
        for port in ports:
            assert port.dims
            assert all(size == -1 or size >= 1 for size in port.dims)
            assert config.max_batch_size or not port.HasField("reshape")
            dims = list(port.reshape.shape if port.HasField("reshape") else port.dims)
            full = [-1] * (config.max_batch_size > 0) + dims
            for given, own in zip(full, shapes[port.name] or [1], strict=True):
                assert given == own or (own == -1 and ports is config.input)
    return config, text


def test_independent_samples_are_batched():
    config, text = triton(UNET, dims={"batch": (1, 8), "height": 64})
    assert (config.max_batch_size, list(config.input[0].dims)) == (8, [3, 64, -1])
    assert "# Triton does not check that width must be a multiple of 8." in text
    with pytest.raises(ValueError, match="give dims batch="):
        triton(UNET)


def test_a_sample_that_is_a_scalar():
    text = "g (float[batch] x) => (float[batch] y) { y = Neg(x) }"
    config, _ = triton(parse(text), dims={"batch": (1, 2)})
    assert (config.max_batch_size, config.output[0].HasField("reshape")) == (2, True)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (ROWS.replace("Softmax", "Softmax<axis = 0>"), "the samples affect each other"),
        ("g (float[batch, 4] x) => (float[4, batch] y) { y = Transpose(x) }", "first axis of 'y'"),
        ("g (float[batch] x, float k) => (float[batch] y) { y = Mul(x, k) }", "first axis of 'k'"),
        (ROWS.replace("batch", "1"), "no input has a dynamic batch"),
    ],
)
def test_other_models_are_not_batched(text, why):
    config, written = triton(parse(text))
    assert config.max_batch_size == 0
    assert why in written


def test_an_output_that_the_file_leaves_open():
    made = dimwise.config("triton", parse(ROWS.replace("4] y", "k] y")), dims={"batch": (1, 2)})
    assert [one.code for one in made.diagnostics] == ["shape-not-declared"]


def corners(made):
    return made.min_shapes, made.opt_shapes, made.max_shapes


def test_the_corners_of_a_profile_are_everyday_sizes():
    dims = {"batch": (1, 3), "height": (10, 100), "width": 32}
    made = dimwise.config("trtexec", UNET, dims=dims, opt={"batch": 1})
    assert made.text == (
        "--minShapes=image:1x3x16x32 --optShapes=image:1x3x56x32 --maxShapes=image:3x3x96x32\n"
    )
    assert "height must be a multiple of 8" in made.diagnostics[0].message
    with pytest.raises(ValueError, match=r"height=50 is no everyday size .*try 48"):
        dimwise.config("trtexec", UNET, dims=dims, opt={"height": 50})
    with pytest.raises(ValueError, match="height, width have no upper end"):
        dimwise.config("trtexec", UNET, dims={"batch": 1})


def test_the_corners_keep_ties_and_run():
    made = dimwise.config(
        "tensorrt-provider", DECODER, dims={"batch": (1, 2), "seq": (1, 8), "past": (0, 20)}
    )
    assert set(json.loads(made.text)) == {f"trt_profile_{x}_shapes" for x in ("min", "opt", "max")}
    session = onnxruntime.InferenceSession(DECODER)
    types = {x.name: "f" if "float" in x.type else "int64" for x in session.get_inputs()}
    lengths = [
        session.run(None, {x: np.ones(shapes[x], types[x]) for x in types})[-1].shape[2]
        for shapes in corners(made)
    ]
    assert lengths == [1, 15, 28]


@pytest.mark.parametrize("batch", [(1, None), (1, 64)])
def test_the_greatest_sizes_fit_the_memory(batch):
    limit = 100 << 20
    made = dimwise.config(
        "trtexec", UNET, dims={"batch": batch, "height": 256, "width": 256}, max_memory=limit
    )
    most = made.max_shapes["image"][0]
    costs = [dimwise.analyze(UNET).cost(batch=n, height=256, width=256) for n in (most, most + 1)]
    fitting, beyond = (cost.session_bytes_with_changing_sizes.amount for cost in costs)
    assert fitting <= limit < beyond


def named(name):
    model = parse(ROWS)
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    return model


def test_names_stay_text():
    dims = {"batch": (1, 2)}
    awkward = 'a"}\n\\ # é'
    assert triton(named(awkward), dims=dims)[0].input[0].name == awkward
    flags = shlex.split(dimwise.config("trtexec", named("$(x) y:0"), dims=dims).text)
    assert flags[0] == "--minShapes='$(x) y:0':1x4"
    for form, name in (("trtexec", "a,b"), ("trtexec", "a'b"), ("tensorrt-provider", "x:0")):
        with pytest.raises(dimwise.ModelError, match="cannot read the name"):
            dimwise.config(form, named(name), dims=dims)
