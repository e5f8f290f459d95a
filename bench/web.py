"""Times the WebAssembly module beside the program, and the page's answers and memory in Chromium.

Build it first, with `./dev web --build`. It reads memory from /proc.
"""

import argparse
import functools
import gzip
import http.server
import json
import re
import shutil
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from bench.plan import BUILD, ROOT

SITE = ROOT / "build/site"
MOST_RATIO, MOST_MEGABYTES, MOST_MILLISECONDS = 4, 200, 100

# In a new process, so the time includes compiling the module.
CHECK = """import { analyze } from "./js/dist/lib/node.js";
const times = [0, 1, 2].map(() => 0);
for (const round in times) {
  const start = performance.now();
  const analysis = await analyze(process.argv[1]);
  analysis.jsonText();
  times[round] = performance.now() - start;
  analysis.dispose();
}
console.log(JSON.stringify([times[0], Math.min(...times)]));"""

# From a key's event until the answer has changed.
TYPE = """(size) => new Promise((resolve) => {
  const [field, start] = [document.querySelector("#fields input"), performance.now()];
  new MutationObserver(() => resolve(performance.now() - start))
    .observe(document.querySelector("#answer"), { childList: true });
  field.value = size;
  field.dispatchEvent(new Event("input"));
})"""


def beside_native(model: Path) -> float:
    native: list[float] = []
    first: list[float] = []
    later: list[float] = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([BUILD / "dimwise", "check", model, "--json"], capture_output=True)
        native.append((time.perf_counter() - start) * 1e3)
        command = ["node", "--input-type=module", "--eval", CHECK, str(model.resolve())]
        cold, warm = json.loads(subprocess.check_output(command, cwd=ROOT))
        first.append(cold)
        later.append(warm)
    print(
        f"{model.name}: the program {min(native):.0f} ms; in Node {min(first):.0f} ms at first "
        f"({min(first) / min(native):.1f} times), then {min(later):.0f} ms "
        f"({min(later) / min(native):.1f} times)"
    )
    return min(later) / min(native)


def megabytes(browser: Browser, kind: str) -> float:
    """Of the process that holds the page and its workers."""
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    statuses = [
        Path(f"/proc/{one['id']}/status").read_text()
        for one in processes
        if one["type"] == "renderer"
    ]
    return max(int(re.findall(rf"{kind}:\s*(\d+)", status)[0]) for status in statuses) * 1024 / 1e6


def in_the_page(model: Path, origin: str) -> bool:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(origin)
        empty, start = megabytes(browser, "VmHWM"), time.perf_counter()
        page.locator("#models").set_input_files(model)
        page.locator("#answer .callout").first.wait_for()
        opening = time.perf_counter() - start
        page.locator("#report h1").wait_for()
        times, private = [], [megabytes(browser, "RssAnon")]
        for size in range(8, 28) if page.locator("#fields input").count() else ():
            times.append(page.evaluate(TYPE, str(size)))
            page.wait_for_timeout(300)
            private.append(megabytes(browser, "RssAnon"))
        peak = megabytes(browser, "VmHWM")
    print(f"{model.name}: opens in {opening:.2f} s")
    print(f"  private memory: {private[0]:.0f} MB once open, and at most {max(private):.0f}")
    print(f"  with Chromium's shared code: at most {peak:.0f} MB; {empty:.0f} without a model")
    if times:
        print(f"  a size takes {statistics.median(times):.0f} ms, and at most {max(times):.0f}")
    return max(private) <= MOST_MEGABYTES and max(times, default=0) <= MOST_MILLISECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--deep", type=Path, help="a model of many nodes, to time beside the program"
    )
    parser.add_argument("model", type=Path, nargs="?", default=ROOT / "examples/decoder.onnx")
    args = parser.parse_args()
    if not SITE.exists():
        parser.error("run ./dev web --build first")
    files = [path for path in SITE.rglob("*.*") if path.suffix != ".onnx"]
    print(f"with gzip: {sum(len(gzip.compress(path.read_bytes())) for path in files):,} bytes")
    is_quick = not args.deep or beside_native(args.deep) <= MOST_RATIO
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=SITE)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        is_light = in_the_page(args.model, f"http://127.0.0.1:{server.server_port}")
    return int(not (is_quick and is_light))


if __name__ == "__main__":
    sys.exit(main())
