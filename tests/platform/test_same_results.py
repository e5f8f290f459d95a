"""A build for another system gives the bytes that this one's does."""

import os
from pathlib import Path

import pytest

from fuzz.differential.campaign import Campaign
from fuzz.oracle.sandbox import Sandbox
from tests.onnx.model_files import PROGRAM
from tools.compare_builds import differences

REFERENCE = os.environ.get("DIMWISE_REFERENCE")
EXAMPLES = sorted(Path("examples").glob("*.onnx"))


@pytest.mark.skipif(not REFERENCE, reason="this is the reference build")
@pytest.mark.parametrize("has_idioms", [False, True])
def test_examples_and_random_graphs(tmp_path, has_idioms):
    with Sandbox() as sandbox:
        campaign = Campaign(None, sandbox, (), 1, has_idioms)
        for seed in range(30):
            (tmp_path / f"{seed}.onnx").write_bytes(campaign.case(seed).model.SerializeToString())
    assert differences(Path(REFERENCE), PROGRAM, [*EXAMPLES, *tmp_path.iterdir()]) == []


def test_a_difference_is_seen(tmp_path):
    other = tmp_path / "other"
    other.write_text(f'#!/bin/sh\n"{PROGRAM}" "$@" | sed s/height/tallness/\n')
    other.chmod(0o755)
    model = Path("examples/unet.onnx")
    assert differences(PROGRAM, other, [model], ["shapes"]) == [f"shapes {model}"]
