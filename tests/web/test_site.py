"""The page, in Chromium. Screenshots of each test's end go to build/screenshots."""

import functools
import http.server
import re
import threading

import numpy as np
import onnxruntime
import pytest
from playwright.sync_api import expect

import onnx
from tests.docs.pages import ROOT
from tests.onnx import extreme_models
from tests.onnx.model_files import parse
from tests.platform.test_paths import TARGET, with_data_at
from tests.render.test_page import HOSTILE, browser  # noqa: F401
from tests.rewrite.rewriting import run

UNET = ROOT / "examples/unet.onnx"
FIXED = """g (float[1, 2, 6] x) => (float[1, 12] y) <int64[2] flat = {1, 12}> {
    r = Reshape(x, flat)
    y = Softmax<axis=1>(r)
}"""


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def origin():
    handler = functools.partial(QuietHandler, directory=ROOT / "build")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def page(browser, origin, request):  # noqa: F811
    """It must only get its own files, and raise no error and no dialog."""
    faults = []
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    own = (f"{origin}/site/", f"blob:{origin}/")
    context.on(
        "request",
        lambda asked: (asked.method == "GET" and asked.url.startswith(own)) or faults.append(asked),
    )
    page = context.new_page()
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.goto(f"{origin}/site/")
    expect.set_options(timeout=30_000)
    yield page
    page.screenshot(path=ROOT / f"build/screenshots/{request.node.name}.png")
    context.close()
    assert faults == []


def saved(path, model):
    path.write_bytes((parse(model) if isinstance(model, str) else model).SerializeToString())
    return path


def pick(page, path):
    page.locator("#models").set_input_files(path)
    expect(page.locator("#report h1")).to_have_text(path.name)


def type_sizes(page, **sizes):
    for name, size in sizes.items():
        page.locator("#fields").get_by_label(name).fill(str(size))


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button, exact=True).click()
    return started.value.path().read_bytes()


def test_a_size_that_fails(page):
    page.get_by_role("button", name="U-Net").click()
    expect(page.locator("#sizes")).to_contain_text("height % 8 == 0")
    type_sizes(page, height=100)
    expect(page.locator("#answer")).to_contain_text("height = 100 does not run")
    expect(page.locator(".choices button")).to_have_text(["height = 96", "height = 104"])
    expect(page.locator("#verdict")).to_contain_text("does not run at the given sizes")


def test_a_size_that_runs(page):
    pick(page, UNET)
    type_sizes(page, batch=1, height=100, width=" 128 ")
    page.get_by_role("button", name="height = 96").click()
    expect(page.locator("#answer .good")).to_have_text("Runs.")
    expect(page.locator("#outputs")).to_contain_text("float32 [1, 2, 96, 128]")
    printed = run("check", UNET, "--dim", "batch=1,height=96,width=128").stdout.decode()
    expect(page.locator("#figures b").first).to_have_text(re.search(r"memory +(.*?B)", printed)[1])
    expect(page.locator("#live .readout")).to_contain_text("1.1 MiB at Concat")
    type_sizes(page, width="8..1024")
    expect(page.locator(".curve .readout")).to_contain_text(["width = "])


def test_what_is_no_size(page):
    pick(page, UNET)
    type_sizes(page, height="1,024")
    expect(page.locator("#answer")).to_contain_text("height: '1,024' is not a size")
    type_sizes(page, height=1024)
    expect(page.locator("#outputs")).to_contain_text("1024")


def test_a_freed_download_runs(page, tmp_path):
    model = saved(tmp_path / "fixed.onnx", FIXED)
    pick(page, model)
    freed = onnxruntime.InferenceSession(download(page, "Free"))
    expect(page.locator("#rewritten")).to_contain_text("Dynamic: batch.")
    x = np.random.default_rng(0).random((3, 2, 6), np.float32)
    alone = [onnxruntime.InferenceSession(model).run(None, {"x": one[None]})[0] for one in x]
    np.testing.assert_allclose(freed.run(None, {"x": x})[0], np.concatenate(alone), rtol=1e-6)

    page.get_by_text("Free other axes").click()
    page.locator("#shapes input").fill("[1, 2, width]")
    expected = run("free", model, "--input-shape", "1,2,width", "-o", "-").stdout
    assert download(page, "Free") == expected


def test_downloads_are_the_programs(page):
    pick(page, UNET)
    page.get_by_role("button", name="Fix", exact=True).click()
    expect(page.locator("#rewritten")).to_contain_text("Type a size")
    type_sizes(page, batch=2)
    for words in (["annotate"], ["fold"], ["fix", "--dim", "batch=2"]):
        assert download(page, words[0].title()) == run(*words, UNET, "-o", "-").stdout
    type_sizes(page, height=100)
    page.get_by_role("button", name="Fix", exact=True).click()
    expect(page.locator("#rewritten")).to_contain_text("height = 100 does not run")


def test_a_broken_file(page, tmp_path):
    for content in (b"", b"<html>", UNET.read_bytes()[:999]):
        (tmp_path / "bad.onnx").write_bytes(content)
        page.locator("#models").set_input_files(tmp_path / "bad.onnx")
        message = run("check", "bad.onnx", cwd=tmp_path).stderr.decode()
        expect(page.get_by_role("alert")).to_have_text(message)
    pick(page, UNET)
    expect(page.get_by_role("alert")).to_be_empty()
    page.locator("#models").set_input_files(tmp_path / "bad.onnx")
    expect(page.get_by_role("alert")).to_have_text(message)
    type_sizes(page, height=8)
    expect(page.locator("#outputs")).to_contain_text("[batch, 2, 8, width]")


def test_markup_in_names(page, tmp_path):
    model = parse("g (float[n] x) => (y) { a, y = Split<num_outputs=2>(x) }")
    graph = model.graph
    graph.input[0].name = graph.node[0].input[0] = f"in{HOSTILE}"
    graph.output[0].name = graph.node[0].output[1] = f"out{HOSTILE}"
    graph.node[0].name = graph.input[0].type.tensor_type.shape.dim[0].dim_param = HOSTILE
    model.producer_name = HOSTILE
    pick(page, saved(tmp_path / "<img src=x onerror=alert(1)>.onnx", model))
    assert onnx.load_from_string(download(page, "Annotate")).producer_name == HOSTILE
    for place in ("#outputs", "#table"):
        page.locator(f"{place} button.link").last.click()
        expect(page.locator("dialog pre")).to_contain_text("Split </script><img src=x")
        page.keyboard.press("Escape")
    page.locator("#fields input").fill("1")
    expect(page.locator("#answer .warning").last).to_contain_text("<img src=x")
    assert page.locator("img").count() == 0
    assert "\u202e" not in page.locator("body").inner_text()
    page.evaluate("scrollTo(0, 0)")


def test_two_dropped_models_and_data(page, tmp_path):
    old = with_data_at(tmp_path, "w.bin")
    (tmp_path / "w.bin").write_bytes(TARGET.tobytes())
    new = saved(tmp_path / "a.onnx", "g (float[6] x) => (y) { y = Relu(x) }")
    files = [[path.name, list(path.read_bytes())] for path in (old, new, tmp_path / "w.bin")]
    transfer = page.evaluate_handle(
        """(files) => {
          const transfer = new DataTransfer();
          files.map(([name, bytes], lastModified) =>
            new File([new Uint8Array(bytes)], name, { lastModified }))
            .reverse().forEach((file) => transfer.items.add(file));
          return transfer;
        }""",
        files,
    )
    page.dispatch_event("body", "drop", {"dataTransfer": transfer})
    expect(page.locator("#diff")).to_contain_text("was float32 [2, 3], and is now float32 [6]")
    page.get_by_role("button", name="Swap old and new").click()
    expect(page.locator("#diff")).to_contain_text("was float32 [6], and is now float32 [2, 3]")
    page.locator("#next").set_input_files(new)
    expect(page.locator("#diff .good")).to_contain_text("Fits.")


def test_long_work_is_cancelled(page, tmp_path):
    (tmp_path / "long.onnx").write_bytes(extreme_models.many_nodes(1_000_000))
    page.locator("#models").set_input_files(tmp_path / "long.onnx")
    expect(page.locator("#stage")).to_have_text("Reading long.onnx")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#progress")).to_be_hidden()
    expect(page.locator("#bench")).to_be_hidden()
    pick(page, UNET)


def test_by_keyboard_in_a_narrow_dark_window(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")

    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("(it) => document.activeElement.matches(it)", selector):
                return
        raise AssertionError(f"the keyboard does not reach {selector}")

    tab_to("[data-example='decoder.onnx']")
    page.keyboard.press("Enter")
    expect(page.locator("#report h1")).to_have_text("decoder.onnx")
    tab_to("[name=seq]")
    page.keyboard.type("200")
    expect(page.locator(".choices")).to_contain_text("seq = 128")
    tab_to(".choices button")
    page.keyboard.press("Enter")
    expect(page.locator("#outputs")).to_contain_text("128")
    tab_to("#outputs button")
    page.keyboard.press("Enter")
    expect(page.locator("dialog pre")).to_contain_text("axis 1")
    page.keyboard.press("Escape")
    expect(page.locator("#live")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 28)"
