"""Each script, in its shell."""

import os
import shutil
import subprocess

import pytest

from tests.onnx.model_files import PROGRAM
from tests.rewrite.rewriting import run

# Each prints the words that are offered at the end of $LINE.
ASK = {
    "bash": """eval "$(dimwise --completions bash)"
        read -ra COMP_WORDS <<<"$LINE."; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _dimwise dimwise "${COMP_WORDS[COMP_CWORD]%.}"; echo "${COMPREPLY[@]}" """,
    "zsh": """autoload -U compinit; compinit -uD; eval "$(dimwise --completions zsh)"
        _describe() { print -l -- ${${(P)2}%%:*} }; _files() {}
        words=("${(@s: :)LINE}"); CURRENT=$#words; PREFIX=$words[-1]; $_comps[dimwise]""",
    "fish": "dimwise --completions fish | source; complete -C $LINE | cut -f1",
}
LINES = {
    "dimwise f": {"fix", "free", "fold"},
    "dimwise fix m.onnx --st": {"--static", "--strict"},
    "dimwise check m.onnx --st": {"--strict"},
    "dimwise config ": {"triton", "trtexec", "tensorrt-provider"},
    "dimwise check --runtime onnxruntime-1.2": {"onnxruntime-1.24"},
    "dimwise --c": {"--completions"},
    "dimwise check ": set(),
}


@pytest.mark.parametrize("shell", ASK)
def test_offers(tmp_path, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (tmp_path / "bin").mkdir()
    (tmp_path / "empty").mkdir()
    (tmp_path / "bin/dimwise").symlink_to(PROGRAM)
    for line, expected in LINES.items():
        variables = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "HOME": str(tmp_path)}
        offered = subprocess.check_output(
            [shell, "-c", ASK[shell]],
            cwd=tmp_path / "empty",
            env=os.environ | variables | {"LINE": line},
            text=True,
            timeout=60,
        )
        assert set(offered.split()) == expected, line


def test_an_unknown_shell():
    done = run("--completions", "csh")
    assert done.returncode == 2
    assert b"use bash, zsh, fish or powershell" in done.stderr
