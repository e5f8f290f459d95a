"""The page of `dimwise report`, in Chromium."""

import json
import os
import re
import shutil

import numpy as np
import onnxruntime
import pytest
from playwright.sync_api import expect, sync_playwright

import onnx
from onnx import TensorProto, helper
from tests.cli.test_command_line import DECODER, MYSTERY, NESTED, NONZERO, ROOT, UNET, run
from tests.onnx.model_files import parse

TIED = """g (float[1, past] cache, float[1, seq] ids, float[1, total] mask) => (y) {
    joined = Concat<axis=1>(cache, ids)
    y = Concat<axis=0>(joined, mask)
}"""
INVALID = "g (float[n, 3] x, float[4, 5] w) => (y) { [head] y = MatMul(x, w) }"
HOSTILE = "</script><img src=x onerror=alert(1)><!--\"'&amp;\u202e"


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "these tests need chromium on the PATH, or its path in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def report(browser, tmp_path):
    """Opens a model's page. It must ask for nothing else, and raise no error and no dialog."""
    faults = []
    context = browser.new_context(offline=True)

    def opened(model, *flags, status=0):
        path = tmp_path / "report.html"
        assert run("report", model, "-o", path, *flags).status == status
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert faults == []


def data_of(page):
    return json.loads(page.locator("#data").text_content())


def names_shown(page):
    return page.locator("tbody td:first-child").all_text_contents()


def dims(sizes):
    return [f"--dim={name}={size}" for name, size in sizes.items()]


def test_the_signature_and_the_accepted_sizes(report):
    page = report(UNET)
    expect(page.locator("h1")).to_have_text("unet.onnx")
    expect(page.locator("#verdict")).to_contain_text("Complete.")
    expect(page.locator("#signature")).to_contain_text("float32 [batch, 3, height, width]")
    expect(page.locator(".members")).to_have_text(["1, 2, 3, …", "8, 16, 24, …", "8, 16, 24, …"])
    expect(page.locator("#sizes")).to_contain_text("height % 8 == 0")


def test_the_peak_is_marked_where_check_says(report):
    cost = run("check", UNET, *dims({"batch": 1, "height": 256, "width": 256}), "--json").report
    page = report(UNET)
    expect(page.locator("#memory")).to_contain_text("at batch = 1, height = 256, width = 256")
    assert max(step[2] for step in data_of(page)["steps"]) == cost["cost"]["peak_bytes"] == 6 << 20
    expect(page.locator("#live text.peak")).to_have_text("peak: 6 MiB")
    expect(page.locator("#live .readout")).to_contain_text(cost["cost"]["peak_node"])
    expect(page.locator("#most-memory li").first).to_contain_text(cost["cost"]["peak_node"])
    mark, line = (page.locator(f"#live {one}").bounding_box() for one in ("circle.peak", ".line"))
    assert mark["y"] < line["y"] + 3 < mark["y"] + mark["height"]


def test_the_costliest_nodes(report):
    model = """g (float[2, 3] x, float[3, 5] a, float[5, 7] b) => (z) {
        [small] y = MatMul(x, a)
        [large] z = MatMul(y, b)
    }"""
    page = report(model)
    expect(page.locator("#most-arithmetic li")).to_have_text(["MatMul large70", "MatMul small30"])
    expect(page.locator("#growth")).to_contain_text("No input size varies.")


def test_like_nodes_share_an_entry(report):
    page = report("g (float[2, 2] x) => (z) { [a] y = MatMul(x, x)\n [b] z = MatMul(y, y) }")
    expect(page.locator("#most-arithmetic li")).to_have_text(["MatMul a and 1 more8 each"])


def test_the_peak_may_fall_before_the_first_node(report):
    page = report("g (float[255] unused, float[1] x) => (y) { y = Relu(x) }")
    expect(page.locator("#live .readout")).to_contain_text("1 KiB at the start")


def test_only_sizes_that_run_are_plotted(report):
    page = report(UNET, "--dim=batch=1", "--dim=width=8", "--dim=height=1..100")
    (curve,) = data_of(page)["curves"]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(ROOT / UNET, options)

    def runs(height):
        try:
            return bool(session.run(None, {"image": np.zeros((1, 3, height, 8), np.float32)}))
        except Exception:
            return False

    assert [point["size"] for point in curve["points"]] == list(filter(runs, range(1, 101)))
    assert all(point["peak"] == 96 * 8 * point["size"] for point in curve["points"])
    expect(page.locator(".peak-series circle")).to_have_count(12)
    expect(page.locator(".limit")).to_have_count(0)


def test_a_curve_ends_where_the_conditions_do(report):
    curves = {curve["symbol"]: curve for curve in data_of(report(DECODER))["curves"]}
    assert curves["seq"]["points"][-1]["size"] + curves["past"]["start"] == 128
    assert curves["past"]["points"][0]["size"] == 0


def test_sizes_that_are_tied_change_together(report):
    page = report(TIED)
    curves = data_of(page)["curves"]
    assert [curve["symbol"] for curve in curves] == ["past", "seq", "total"]
    for curve in curves:
        point = curve["points"][-2]
        sizes = {one["symbol"]: one["start"] for one in curves}
        sizes |= {curve["symbol"]: point["size"], **dict([point["followers"].split(" = ")])}
        checked = run("check", TIED, *dims(sizes), "--strict", "--json").report
        assert checked["ok"] and checked["cost"]["peak_bytes"] == point["peak"]
    expect(page.locator("figcaption").nth(1)).to_contain_text("total changed where")


def test_the_limit_is_marked_and_reached(report):
    flags = ["--dim=batch=1", "--dim=width=1024", "--max-memory=512MiB"]
    largest = run("check", UNET, *flags, "--json").report["cost"]["largest"]["height"]
    page = report(UNET, *flags)
    points = data_of(page)["curves"][0]["points"]
    assert max(p["size"] for p in points if p["total"] <= 512 << 20) == largest < points[-1]["size"]
    expect(page.locator("line.limit")).to_have_count(1)
    expect(page.locator("text.limit")).to_contain_text("limit 512 MiB")
    page.locator(".curve [role=slider]").press("End")
    expect(page.locator(".curve .readout")).to_contain_text("over the limit")


def test_unknowns_and_bounds_are_called_so(report):
    page = report(MYSTERY)
    expect(page.locator("#verdict")).to_contain_text("not complete")
    expect(page.locator(".tiles b").nth(1)).to_have_text("unknown")
    expect(page.locator("#memory")).to_contain_text("true peak is unknown: Mystery odd")
    expect(page.locator(".curve")).to_have_count(0)
    expect(page.locator("tbody tr").nth(1)).to_contain_text("Mystery odd")
    page = report(NONZERO)
    expect(page.locator("#live text.peak")).to_contain_text("peak at most")
    expect(page.locator("#growth")).to_contain_text("breaks no known condition")


def test_bodies_count_toward_their_node(report):
    page = report(NESTED, "--bodies", "--dim=n=10")
    peak = run("check", NESTED, "--dim=n=10", "--json").report["cost"]["peak_bytes"]
    steps = data_of(page)["steps"]
    assert (len(steps), max(step[2] for step in steps)) == (2, peak)
    assert "choose.then_branch > t" in names_shown(page)


def test_a_model_that_fails_has_a_page(report):
    page = report(INVALID, status=1)
    expect(page.locator("#verdict")).to_contain_text("1 error.")
    expect(page.locator("#diagnostics")).to_contain_text("MatMul head")
    expect(page.locator(".plot")).to_have_count(0)
    assert names_shown(page) == ["x", "w", "y"]
    page = report(UNET, "--dim=height=100", status=1)
    expect(page.locator("#diagnostics")).to_contain_text("try 96 or 104")
    expect(page.locator("#sizes")).to_contain_text("8, 16, 24")


def test_every_policy_violation_is_listed(report, tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text("max_rank = 3\n")
    violations = run("check", UNET, "--policy", policy, "--json").report["violations"]
    page = report(UNET, "--policy", policy, status=1)
    expect(page.locator("#violations li")).to_have_count(len(violations))
    expect(page.locator("#violations li").first).to_contain_text(violations[0]["message"])


def test_searching_filters_the_values(report):
    values = run("shapes", UNET, "--json").report["values"]
    page = report(UNET)
    assert names_shown(page) == list(values)
    page.keyboard.press("/")
    page.keyboard.type("CONCAT up.")
    wanted = [name for name in values if re.search(r"up\..*Concat", name)]
    assert names_shown(page) == wanted and len(wanted) == 3
    expect(page.locator("#count")).to_have_text(f"3 of {len(values)} values")
    page.fill("#search", "no such thing")
    assert names_shown(page) == []
    page.fill("#search", "")
    page.press("#sort", "Enter")
    assert names_shown(page)[0] == wanted[-1]


def test_the_keyboard_moves_through_a_plot(report):
    page = report(UNET)
    page.locator("nav a").last.focus()
    page.keyboard.press("Tab")
    count = len(data_of(page)["steps"])
    for key, place in [("Home", 1), ("ArrowRight", 2), ("End", count), ("ArrowRight", count)]:
        page.keyboard.press(key)
        expect(page.locator("#live .readout")).to_contain_text(f"step {place} of {count}")


def test_a_large_model_makes_a_small_document(report):
    count = 20_000
    nodes = [helper.make_node("Relu", [f"v{i}"], [f"v{i + 1}"]) for i in range(count)]
    first = helper.make_tensor_value_info("v0", TensorProto.FLOAT, ["n"])
    graph = helper.make_graph(nodes, "g", [first], [onnx.ValueInfoProto(name=f"v{count}")])
    page = report(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]))
    assert page.locator("*").count() < 2000
    page.click("#more")
    assert len(names_shown(page)) == 200
    page.fill("#search", "v19999")
    assert names_shown(page) == ["v19999"]


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_a_narrow_screen_in_either_scheme(report, scheme, is_dark):
    page = report(DECODER, "--dim=batch=1", "--dim=past=0", "--max-memory=13MiB")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 340, "height": 700})
    expect(page.locator("#live svg")).to_have_attribute("width", "308")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.findall(r"\d+", paper)[0]) < 128) == is_dark


@pytest.mark.parametrize("operator", ["MatMul", HOSTILE])
def test_names_stay_text(report, tmp_path, operator):
    model = parse("g (float[n, n] x) => (y) { y = MatMul(x, x) }")
    model.producer_name = HOSTILE
    node, value = model.graph.node[0], model.graph.input[0]
    node.name = value.name = node.input[0] = node.input[1] = HOSTILE
    node.op_type, node.domain = operator, "" if operator == "MatMul" else "local"
    value.type.tensor_type.shape.dim[0].dim_param = HOSTILE
    path = tmp_path / "<img src=x onerror=alert(2)>.onnx"
    onnx.save(model, path)
    page = report(str(path))
    shown = HOSTILE.replace("\u202e", "\\u202e")
    assert names_shown(page) == [shown, "y"]
    expect(page.locator("h1")).to_have_text(path.name)
    for place in ("header", "#signature", "#live .readout", "#most-memory"):
        expect(page.locator(place)).to_contain_text(shown)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert "\u202e" not in page.content()
