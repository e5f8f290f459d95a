"""Files that scripts in the repository write are what those scripts write today."""

import os
from pathlib import Path

import pytest
from model_files import shapes

import onnx
from examples.make_models import EXAMPLES
from tools import generate_kernels, generate_schemas

FOLDER = Path(__file__).parents[2] / "examples"


def test_the_schema_tables_are_current():
    is_current = generate_schemas.TARGET.read_text() == generate_schemas.generate()
    assert is_current, "run tools/generate_schemas.py"


def test_the_kernel_tables_are_current():
    oldest = Path(os.environ["DIMWISE_OLDEST_RUNTIME"])
    is_current = generate_kernels.TARGET.read_text() == generate_kernels.generate(oldest)
    assert is_current, "run python -m tools.generate_kernels"


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_current_and_valid(name):
    is_current = onnx.load(FOLDER / name) == EXAMPLES[name]()
    assert is_current, "run python -m examples.make_models"
    onnx.checker.check_model(FOLDER / name, full_check=True)


@pytest.mark.parametrize(
    ("name", "output", "shape", "conditions"),
    [
        (
            "unet.onnx",
            "mask",
            ["batch", 2, "height", "width"],
            ["height % 8 == 0", "width % 8 == 0"],
        ),
        ("decoder.onnx", "logits", ["batch", "seq", 100], ["past + seq <= 128"]),
    ],
)
def test_an_example_shows_what_it_is_meant_to(name, output, shape, conditions):
    outcome = shapes(FOLDER / name)
    assert outcome.shape(output) == shape
    assert sorted(condition["holds"] for condition in outcome.report["conditions"]) == conditions
