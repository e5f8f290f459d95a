"""Past each limit in docs/limits.md, the answer is a refusal or "unknown", with the reason."""

import re
from pathlib import Path

import extreme_models as extreme
import pytest
from extreme_models import X, each, given, gives, integers, model, node, takes
from model_files import field, parse, shapes

PAGE = (Path(__file__).parents[2] / "docs/limits.md").read_text()

REFUSALS = [
    (extreme.many_nodes, 2_000_000, "nodes"),
    (extreme.many_values, 4_000_000, "values"),
    (extreme.many_edges, 16_000_000, "inputs and outputs of nodes"),
    (extreme.many_weights, 2_000_000, "weights and other constants"),
    (extreme.many_functions, 200_000, "bodies and functions"),
    (extreme.many_bodies, 200_000, "bodies and functions"),
    (extreme.many_attributes, 8_000_000, "attributes"),
    (extreme.many_attributes_on_a_node, 1024, "attributes on one node or function"),
    (extreme.long_list, 128_000_000, "entries in attributes' lists"),
    (extreme.many_types, 4_000_000, "declared types"),
    (extreme.many_declared_axes, 16_000_000, "declared axes"),
    (extreme.many_dynamic_axes, 100_000, "dynamic axes on its inputs"),
    (extreme.high_input_rank, 64, "axes in one shape"),
    (extreme.high_weight_rank, 64, "axes in one shape"),
    (extreme.long_value_name, 65_536, "bytes in one name"),
    (extreme.long_size_name, 65_536, "bytes in one name"),
    (extreme.much_metadata, 1_000_000, "opset imports, metadata entries and the like"),
]


def why_unknown(outcome, name="y"):
    return outcome.report["values"][name]["unknown"]["why"]


@pytest.mark.parametrize(("make", "limit", "what"), REFUSALS)
def test_one_past_a_limit_is_refused(make, limit, what):
    outcome = shapes(make(limit + 1))
    assert outcome.status == 2
    assert f"more than {limit} {what}," in outcome.message("limit-exceeded")
    assert re.search(rf"\| {limit:,} +\|", PAGE)


@pytest.mark.parametrize(("make", "limit"), [row[:2] for row in REFUSALS if row[1] <= 100_000])
def test_a_limit_itself_is_allowed(make, limit):
    assert shapes(make(limit)).status == 0


@pytest.mark.parametrize(
    "make",
    [
        extreme.fanning_calls,
        extreme.fanning_calls_of_a_wide_node,
        extreme.fanning_calls_with_a_long_list,
        extreme.fanning_calls_of_a_dead_branch,
        extreme.fanning_calls_of_an_error,
        extreme.nested_loops,
        extreme.branches_of_many_ranks,
        extreme.hard_conditions,
        extreme.tangled_formula,
    ],
)
def test_endless_work_stops_at_a_named_node(make):
    outcome = shapes(make())
    assert (outcome.report["complete"], outcome.shape("y")) == (False, None)
    assert "limit on work" in outcome.message("limit-reached")
    assert "limit on work" in why_unknown(outcome)
    assert outcome.report["cost"]["peak_bytes"] is None


def test_what_came_before_the_limit_on_work_stands():
    before = model(given("a", "k") + node("Concat", "a a", "b", axis=0))
    outcome = shapes(before + extreme.fanning_calls())
    assert (outcome.status, outcome.shape("b"), outcome.shape("y")) == (1, ["2*k"], None)


def test_the_limit_on_work_is_an_error():
    assert shapes(extreme.fanning_calls()).codes("error") == ["limit-reached"]


def test_strict_looks_for_failing_sizes_of_the_first_conditions_only():
    inputs = ", ".join(f"float[n{i}] x{i}" for i in range(30))
    nodes = " ".join(f"a{i}, b{i} = Split(x{i})" for i in range(30))
    outcome = shapes(parse(f"g ({inputs}) => (a0) {{ {nodes} }}", 13), "--strict")
    assert outcome.codes("error") == ["strict-size-fails"] * 20
    assert outcome.codes("note") == ["too-many-diagnostics"]
    assert len(outcome.report["conditions"]) == 30


def test_ten_thousand_calls_are_followed():
    outcome = shapes(extreme.calls(4, 10))
    assert (outcome.report["complete"], outcome.shape("y")) == (True, ["n"])


def test_calls_nest_to_a_limit():
    assert shapes(extreme.calls(98, 1)).shape("y") == ["n"]
    assert "100 nested bodies and calls" in why_unknown(shapes(extreme.calls(50_000, 1)))


@pytest.mark.parametrize("make", [extreme.huge_formula, extreme.deep_formula, extreme.huge_number])
def test_an_element_past_the_limits_on_formulas_is_a_symbol_that_only_a_run_settles(make):
    outcome = shapes(make())
    assert (outcome.status, outcome.report["complete"]) == (0, False)
    (name,) = re.findall(r"[a-z]\w*", outcome.shape("y")[0])
    assert outcome.report["symbols"][name]["from"] == "data"


def test_a_size_past_the_limits_on_formulas_is_unknown():
    doubling = each(70, lambda i: node("Concat", f"v{i} v{i}", f"v{i + 1}", axis=0))
    outcome = shapes(model(given("v0", "n") + doubling))
    assert (outcome.shape("v62"), outcome.shape("v70")) == ([f"{2**62}*n"], [None])
    assert "no formula within the limits" in why_unknown(outcome, "v70")


@pytest.mark.parametrize(
    "grow",
    [
        integers("axes", [0]) + node("Unsqueeze", "x axes", "y"),
        given("i", 1, 1, dtype=extreme.INT64) + node("Gather", "x i", "y"),
        integers("sizes", [1] * 65) + node("Reshape", "x sizes", "y"),
    ],
    ids=["Unsqueeze", "Gather", "Reshape"],
)
def test_a_computed_rank_past_the_limit_is_unknown(grow):
    outcome = shapes(model(given("x", *[1] * 64) + grow))
    assert (outcome.status, outcome.shape("y")) == (0, None)
    assert "limit of 64 axes" in why_unknown(outcome)


def test_the_conditions_on_very_many_sizes_are_listed():
    outcome = shapes(extreme.many_broadcast_sizes())
    assert (outcome.status, len(outcome.report["symbols"])) == (0, 20_000)
    assert outcome.report["conditions"]


def test_sequences_do_not_nest():
    body = takes("item") + node("Identity", "s", "whole") + gives("whole")
    graph = X + node("SequenceConstruct", "x", "s") + node("SequenceMap", "s", "y", body=body)
    assert "needs its body to give tensors" in shapes(model(graph)).message("shape-mismatch")


def test_a_long_list_of_constants_keeps_its_bounds():
    indices = node("Constant", "", "i", value_ints=list(range(5000)))
    outcome = shapes(model(X + indices + node("Gather", "x i", "y")))
    assert [one["holds"] for one in outcome.report["conditions"]] == ["n >= 5000"]


def test_errors_are_listed_to_a_limit_and_long_names_in_them_are_cut():
    first = node("Relu", "x", "y", name="n" * 60_000)
    outcome = shapes(model(X + first + node("Relu", "x", "y") * 5000))
    assert outcome.codes("error") == ["produced-twice"] * 1000
    assert outcome.message("too-many-diagnostics") == "only the first 1000 errors are listed"
    assert max(len(one["message"]) for one in outcome.report["diagnostics"]) < 400


def test_warnings_are_listed_to_a_limit():
    outcome = shapes(model(X + each(10_001, lambda i: node(f"local.Op{i}", "x", f"y{i}"))))
    assert (outcome.status, len(outcome.codes("warning"))) == (0, 10_000)
    assert "warnings" in outcome.message("too-many-diagnostics")


def test_a_symbol_has_a_short_name():
    (name,) = shapes(model(given("x", "é" * 1000))).shape("x")
    assert name == "é" * 120


def test_a_listing_stops_repeating_a_huge_formula():
    copies = each(15_000, lambda i: node("Relu", "y", f"copy{i}"))
    outcome = shapes(extreme.real_chain(12, "Mul", 2) + field(7, copies))
    assert outcome.shape("copy0") == outcome.shape("y") != [None]
    unlisted = [name for name, value in outcome.report["values"].items() if "unknown" in value]
    assert len(unlisted) > 1000
    assert "limit on text" in why_unknown(outcome, unlisted[0])


@pytest.mark.parametrize(
    "text",
    [
        "g (float[4611686018427387904, 4] x) => (y) { y = Flatten<axis=0>(x) }",
        "g (float[4611686018427387904] x) => (y) { y = Concat<axis=0>(x, x) }",
        "g (float[3] x) => (y) <int64[1] r = {4611686018427387904}> { y = Tile(x, r) }",
        "g (float[3] x) => (y) <int64[2] p = {9223372036854775807, 1}> { y = Pad(x, p) }",
    ],
)
def test_a_size_past_64_bits_is_unknown_and_never_wraps(text):
    outcome = shapes(text)
    assert outcome.shape("y")[-1] is None
    assert (outcome.report["complete"], outcome.report["cost"]["peak_bytes"]) == (False, None)


def test_every_truncation_of_a_model_with_bodies_and_functions_is_handled():
    """A cut between two fields of the model itself leaves a smaller model, and any other none."""
    whole = parse("""g (float[n] x, bool c) => (y) <float[1] w = {1}> {
        y = If(c) <then_branch = a () => (t) { t = local.F(x) },
                   else_branch = b () => (e) { e = Add(x, w) }>
    }
    <domain: "local", opset_import: ["" : 18]>
    F (v) => (r) { r = Softmax<axis=0>(v) }""")
    encoded = whole.SerializeToString()
    readable = [size for size in range(1, len(encoded)) if not is_truncated(encoded[:size])]
    assert len(readable) == len(whole.opset_import)


def is_truncated(prefix):
    outcome = shapes(prefix)
    assert outcome.codes("error") in ([], ["opset-missing"], ["truncated-file"])
    return outcome.status == 2
