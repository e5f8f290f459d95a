"""The built program, held to ONNX Runtime."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import onnx
from fuzz.differential.campaign import Campaign
from fuzz.oracle.judge import Fault
from fuzz.oracle.report import Dimwise
from fuzz.oracle.sandbox import Sandbox
from tools.score_models import score_model
from tools.score_node_tests import LEAST_EXACT_SHARE, score_node_tests
from tools.sweep_axis import Axis, sweep

ROOT = Path(__file__).parents[2]
DIMWISE = Dimwise(Path(os.environ.get("DIMWISE", ROOT / "build/release/dimwise")))
EXAMPLES = sorted((ROOT / "examples").glob("*.onnx"))


def test_fuzzer_finds_no_disagreement():
    with Sandbox() as sandbox:
        campaign = Campaign(DIMWISE, sandbox)
        failures = [str(failure) for seed in range(400) for failure in campaign.fuzz(seed)]
    assert not failures, "\n".join(failures)
    assert campaign.counts["graphs that ran"] >= 380
    assert campaign.counts["graphs that also failed at some size"] >= 80
    assert len(campaign.operators) >= 120


def fuzz_for(runtime, graphs, check="--shapes", **environment):
    command = [sys.executable, "-m", "fuzz.differential", "--runtime", runtime, check]
    command += ["--graphs", str(graphs), "--dimwise", DIMWISE.program]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    counted = {
        "--strict": "runs that succeed and --strict passes",
        "--guard": "graphs that are complete",
        "--free": "batches of 1 that are freed",
        "--static": "graphs that are made static",
        "--diff": "sizes that are offered as evidence",
    }
    found = re.search(rf"([\d,]+) {counted.get(check, 'graphs that ran')}", done.stdout)
    return int(found[1].replace(",", ""))


def test_the_newest_release_as_stated():
    assert fuzz_for("onnxruntime-1.32", 200) >= 180


def test_what_strict_passes_runs_in_a_default_session():
    assert fuzz_for("onnxruntime-1.32", 300, "--strict") >= 50


def test_a_static_model_gives_the_same_results():
    assert fuzz_for("onnxruntime-1.32", 300, "--static") >= 180


def test_diff_agrees_with_the_runtime():
    assert fuzz_for("onnxruntime-1.32", 300, "--diff") >= 50


def test_what_the_guard_passes_runs_in_a_default_session():
    assert fuzz_for("onnxruntime-1.32", 400, "--guard") >= 150


def test_a_freed_batch_gives_each_sample_its_own_result():
    assert fuzz_for("onnxruntime-1.32", 600, "--free") >= 200


def test_the_oldest_release_as_stated():
    folder = os.environ.get("DIMWISE_OLDEST_RUNTIME")
    if not folder:
        pytest.skip("./dev test installs ONNX Runtime 1.24")
    assert fuzz_for("onnxruntime-1.24", 200, PYTHONPATH=folder) >= 180


def test_the_standard_as_stated():
    assert fuzz_for("onnx", 200) >= 100


class Liar(Dimwise):
    """Adds an axis to the output of every Transpose."""

    def shapes(self, model, flags=()):
        report = super().shapes(model, flags)
        for node in onnx.load_from_string(model).graph.node:
            if node.op_type == "Transpose" and report.values[node.output[0]]["shape"]:
                report.values[node.output[0]]["shape"].append(1)
        return report


def test_fuzzer_catches_and_shrinks_a_planted_fault():
    with Sandbox() as sandbox:
        campaign = Campaign(Liar(DIMWISE.program), sandbox, ("Transpose", "Add", "Tile"), 3)
        failures = [failure for seed in range(20) for failure in campaign.fuzz(seed)]
    assert len(failures) == 3
    for failure in failures:
        assert failure.finding.fault == Fault.WRONG
        assert [node.op_type for node in failure.case.model.graph.node] == ["Transpose"]
        assert "= Transpose" in str(failure)


@pytest.mark.parametrize("runtime", ["onnxruntime", "onnx"])
def test_node_tests_of_onnx(runtime):
    score = score_node_tests(Dimwise(DIMWISE.program, runtime=runtime))
    assert score.wrong == []
    assert score.exact >= LEAST_EXACT_SHARE * score.outputs > 1000


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_example_is_exact(path):
    score = score_model(DIMWISE, path, {}, {})
    assert score.faults == []
    assert score.counts["exact"] == score.counts["values"] > 0


@pytest.mark.parametrize(
    ("name", "axis", "others", "runs"),
    [
        ("unet.onnx", "height", {"width": 8}, range(8, 301, 8)),
        ("decoder.onnx", "seq", {"past": 28}, range(1, 101)),
    ],
)
def test_sweep_of_an_example(name, axis, others, runs):
    result = sweep(DIMWISE, ROOT / "examples" / name, Axis(axis, range(1, 301)), others, {})
    assert result.disagreements == []
    assert result.ran == list(runs)
    assert len(result.refused) == 300 - len(runs)
