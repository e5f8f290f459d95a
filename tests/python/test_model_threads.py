"""The GIL, threads, and the interpreter's exit."""

import sys
import threading

import dimwise
import numpy as np
import pytest

from examples.make_models import Layer, decoder
from tests.python.models import UNET, parse, run_script

DEEP = decoder([Layer()] * 8).SerializeToString()
CUSTOM = parse("g (float[n, m] x) => (y) { y = acme.Op(x) }").SerializeToString().hex()


def lets_others_run(call):
    """With the interpreter's own switching off, a waiting thread runs only if `call` lets it."""
    gate, ran = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e4)
    try:
        other.start()
        gate.release()
        for _ in range(5000):
            call()
            if ran:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_long_calls_release_the_gil():
    # The model is bytes and the names are imported, so that Python itself opens no file.
    analyze, fix, fold = dimwise.analyze, dimwise.fix, dimwise.fold
    a, annotated = analyze(DEEP), dimwise.annotate(DEEP)
    guard, feeds = dimwise.Guard({"x": ("float32", [None])}), {"x": np.ones(2**20, np.float32)}
    guard.check(feeds, finite=True)
    assert not lets_others_run(lambda: sum(range(2000)))
    assert not lets_others_run(lambda: guard.check(feeds))
    calls = {
        "analyze": lambda: analyze(DEEP),
        "accepts": lambda: a.accepts(batch=0),
        "nearest": lambda: a.nearest(batch=0, seq=200),
        "cost": a.cost,
        "explain": lambda: a.explain("logits"),
        "json": a.to_json,
        "html": a.to_html,
        "fix": lambda: fix(DEEP, dims={"batch": 1}),
        "fold": lambda: fold(DEEP),
        "bytes": annotated.to_bytes,
        "finite": lambda: guard.check(feeds, finite=True),
    }
    assert [name for name, call in calls.items() if not lets_others_run(call)] == []


def test_one_thread_can_feed_the_pipe_that_another_analyses(tmp_path):
    script = """
        import os, pathlib, sys, threading, dimwise
        model, pipe = map(pathlib.Path, sys.argv[1:])
        os.mkfifo(pipe)
        # More than a pipe holds, in pieces that each need the GIL.
        def feed():
            with pipe.open("wb", buffering=0) as out:
                for byte in model.read_bytes():
                    out.write(bytes([byte]))
        threading.Thread(target=feed).start()
        print(dimwise.analyze(pipe).conditions[0])
    """
    assert run_script(script, UNET, tmp_path / "pipe") == "height % 8 == 0\n"


def test_threads_share_an_analysis_whose_rule_needs_the_gil():
    script = """
        import sys, time, types, dimwise
        from concurrent.futures import ThreadPoolExecutor
        def rule(node):
            time.sleep(0.001)
            node.require(node.shape(0)[1] % 2 == 0, "needs pairs")
            node.set_output(0, "float32", node.shape(0))
        model = bytes.fromhex(sys.argv[1])
        a = dimwise.analyze(model, rules={"acme.Op": rule}, dims={"m": (2, 99)})
        def ask(m):
            empty = types.SimpleNamespace(dtype="float32", shape=(0, 2 * m))
            return (a.accepts(n=0, m=m) == (m % 2 == 0)
                    and a.guard().check({"x": empty}).output_shape("y") == empty.shape
                    and a.cost(n=1, m=2 * m).peak_bytes.amount == 16 * m)
        with ThreadPoolExecutor(8) as pool:
            print(all(pool.map(ask, range(1, 49))))
    """
    assert run_script(script, CUSTOM) == "True\n"


@pytest.mark.parametrize(
    "work",
    [
        "dimwise.analyze(model)",
        "dimwise.analyze(model, rules={'acme.Op': lambda node: node.fail(str(node.shape(0)))})",
        "dimwise.analyze(model, rules={'acme.Op': lambda node: time.sleep(0.001)})",
        "dimwise.analyze(b'no model')",
    ],
)
def test_the_interpreter_exits_while_daemon_threads_work(work):
    script = f"""
        import contextlib, sys, threading, time, dimwise
        model, busy = bytes.fromhex(sys.argv[1]), threading.Barrier(4)
        def work():
            with contextlib.suppress(dimwise.ModelError):
                {work}
        def repeat():
            busy.wait()
            while True:
                work()
        work()
        for _ in range(3):
            threading.Thread(target=repeat, daemon=True).start()
        busy.wait()
        time.sleep(0.02)
    """
    # What such threads hold at exit is not freed, which is no leak.
    run_script(script, CUSTOM, report_leaks=False)


def test_nothing_is_left_at_exit():
    script = """
        import sys, dimwise
        def rule(node):
            global kept
            kept = node.shape(0)
            node.set_output(0, "float32", kept)
        rule.analysis = dimwise.analyze(bytes.fromhex(sys.argv[1]), rules={"acme.Op": rule})
        guard = rule.analysis.guard()
        print(guard is rule.analysis.guard())
    """
    assert run_script(script, CUSTOM) == "True\n"
