"""What `check` states for a default ONNX Runtime session: one test for each mechanism."""

import numpy as np
import pytest

from onnx import helper, numpy_helper
from tests.cli.test_command_line import UNET, run
from tests.cli.test_cost import CHAIN, cost, dims
from tests.onnx.model_files import parse

MIB = 2**20
# A float32 tensor of this length takes 64 MiB, beside which loading takes little.
LONG = 2**24
SPEECH = """g (float[phonemes] durations) => (y) {
    total = ReduceSum(durations)
    frames = Cast<to=7>(total)
    y = ConstantOfShape(frames)
}"""


def session(model, *flags, key="session_bytes"):
    return cost(model, *flags)[key]


def tensors(nodes, dtype="float", key="session_bytes_without_pattern"):
    """How many tensors of 64 MiB the session holds."""
    return session(f"g ({dtype}[{LONG}] x) => (y) {{ {nodes} }}", key=key) // (64 * MIB)


def with_weight(text, shape):
    model = parse(text)
    model.graph.initializer.append(numpy_helper.from_array(np.ones(shape, np.float32), "w"))
    return model


def test_a_reshape_shares_its_input_and_a_concat_does_not():
    flatten = "a = Neg(x) b = Flatten(a) c = Flatten<axis=0>(b) y = ReduceSum(c)"
    assert tensors(flatten) == tensors("a = Neg(x) y = ReduceSum(a)") == 2
    assert tensors("a = Neg(x) b = Concat<axis=0>(a) y = ReduceSum(b)") == 3


def test_the_pattern_takes_a_block_beside_those_of_the_first_run():
    nodes = "a = Neg(x) b = Concat<axis=0>(a, a) y = ReduceSum(b)"
    assert tensors(nodes, key="session_bytes") > tensors(nodes)


def test_float16_is_computed_as_float32():
    # The input takes half a unit, its cast one, and the result one before it is cast back.
    assert tensors("y = Sigmoid(x)", "float16") >= 2
    assert tensors("y = Concat<axis=0>(x)", "float16") == 1


def test_loading_holds_a_weight_more_than_once():
    model = with_weight("g (float[1, 2048] x) => (y) { y = MatMul(x, w) }", (2048, 2048))
    stated = cost(model)
    assert 2 * stated["weight_bytes"] < stated["session_bytes"] < 5 * stated["weight_bytes"]


def test_few_channels_are_padded_to_a_block():
    def convolved(channels):
        text = "g (float[1, 3, 1024, 1024] x) => (y) { a = Conv(x, w) y = ReduceSum(a) }"
        return session(with_weight(text, (channels, 3, 1, 1)), key="session_bytes_without_pattern")

    assert convolved(1) >= 16 * 4 * MIB


def test_changing_sizes_take_more_and_a_range_is_held_to_that():
    sizes = dims({"batch": 1, "width": 1024})
    stated = cost(UNET, *sizes, "--dim=height=1024")
    assert stated["session_bytes_with_changing_sizes"] > stated["session_bytes"]
    limit = f"--max-memory={stated['session_bytes']}"
    assert run("check", UNET, limit, *sizes, "--dim=height=1024").status == 0
    assert run("check", UNET, limit, *sizes, "--dim=height=8..1024").status == 1


def test_the_largest_size_is_the_last_that_fits():
    largest = cost(CHAIN, "--max-memory=100MiB")["largest"]["n"]
    assert session(CHAIN, f"--dim=n={largest}") <= 100 * MIB
    assert session(CHAIN, f"--dim=n={largest + 1}") > 100 * MIB


@pytest.mark.parametrize("flags", [[], ["--dim=n=4", "--runtime=onnx"]])
def test_there_is_no_figure_for_open_sizes_or_another_runtime(flags):
    stated = cost(CHAIN, *flags)
    assert stated["session_bytes"] is None
    assert stated["unknown"]["session_bytes"]["why"]


@pytest.mark.parametrize("bound", ["--dim=length=1..1000", "--assume=length <= 100*phonemes"])
def test_a_size_that_depends_on_contents_takes_a_bound(bound):
    unbounded = run("check", SPEECH, "--dim=phonemes=10", "--max-memory=1GiB")
    assert (unbounded.status, "give length a range" in unbounded.err) == (1, True)
    assert cost(SPEECH, "--dim=phonemes=10", bound)["peak_bytes"] == 8 + 4000
    assert run("check", SPEECH, "--dim=phonemes=10", bound, "--max-memory=1GiB").status == 0


def test_that_a_size_fits_int32_is_no_bound():
    model = """g (int32[n] mask) => (y) {
        total = ReduceSum(mask)
        wide = Cast<to=7>(total)
        y = ConstantOfShape(wide)
    }"""
    assert cost(model, "--dim=n=4")["peak_bytes"] is None
    assert cost(model, "--dim=n=4", "--dim=length=0..100")["peak_bytes"] == 8 + 400


def test_a_forest_weighs_what_its_attributes_hold():
    model = parse("g (float[n, 4] x) => (y) { y = Identity(x) }")
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    model.graph.node[0].CopyFrom(
        helper.make_node(
            "TreeEnsembleRegressor",
            ["x"],
            ["y"],
            domain="ai.onnx.ml",
            n_targets=1,
            nodes_values=[0.0] * 1000,
            nodes_featureids=[0] * 1000,
        )
    )
    assert cost(model)["weight_bytes"] == 1000 * (4 + 8)


def test_a_mixture_computes_only_the_chosen_experts():
    model = """g (float[n, 8] x, float[n, 4] p, float[4, 16, 8] up, float[4, 8, 16] down) => (y) {
        y = com.microsoft.MoE<k=2, activation_type="relu">(x, p, up, , down)
    }"""
    assert cost(model)["macs"] == f"{2 * 2 * 8 * 16}*n"
