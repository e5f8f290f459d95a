"""The pre-commit hooks and the GitHub Action, in a repository of models."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.onnx.model_files import PROGRAM, parse

ROOT = Path(__file__).resolve().parents[2]
NAME = "models/a b; $(touch x).onnx"
ANY_SIZE = "g (float[n] x) => (y) { y = Relu(x) }"
CHANGES = {
    "fits": "g (float[n] x) => (y) { y = Abs(x) }",
    "breaks callers": "g (float[4] x) => (y) { y = Relu(x) }",
    "cannot run": "g (float[3] x, float[4] z) => (y) { y = Add(x, z) }",
}


class Repository:
    def __init__(self, base):
        self.folder = base / "work"
        (self.folder / "models").mkdir(parents=True)
        (base / "dimwise").symlink_to(PROGRAM)
        self.variables = os.environ | {"PATH": f"{base}:{os.environ['PATH']}"}
        self.run("git", "init")
        self.stage(ANY_SIZE)
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        self.run("git", *identity, "-c", "commit.gpgsign=false", "commit", "--message=First")

    def stage(self, text):
        (self.folder / NAME).write_bytes(parse(text).SerializeToString())
        (self.folder / "models/notes.txt").write_text(text)
        self.run("git", "add", "--all")

    def run(self, *words, **variables):
        done = subprocess.run(
            words, cwd=self.folder, env=self.variables | variables, capture_output=True, text=True
        )
        assert not (self.folder / "x").exists()
        return done


@pytest.mark.parametrize(
    ("change", "failing"),
    [("fits", []), ("breaks callers", ["diff"]), ("cannot run", ["check", "diff"])],
)
def test_hooks_and_action(tmp_path, change, failing):
    repository = Repository(tmp_path)
    repository.stage(CHANGES[change])
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    runs = {hook["id"]: repository.run(*shlex.split(hook["entry"]), NAME) for hook in hooks}
    assert [name[8:] for name, done in runs.items() if done.returncode] == failing
    assert NAME in runs["dimwise-diff"].stdout

    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]["run"]

    def action(**inputs):
        return repository.run("bash", "-eo", "pipefail", "-c", script, **inputs).returncode

    assert bool(action(MODELS="models", FLAGS="", COMMIT="HEAD")) == bool(failing)
    assert bool(action(MODELS=NAME, FLAGS="--verbose\n", COMMIT="")) == ("check" in failing)
