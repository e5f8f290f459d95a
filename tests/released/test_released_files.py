"""Files that release 0.1.0 wrote or read keep their whole meaning."""

import json
from pathlib import Path

import dimwise
import numpy as np
import pytest

from tests.contract.test_builds import output_of
from tests.onnx.model_files import shapes
from tests.rewrite.rewriting import outputs

FOLDER = Path(__file__).parent / "0.1.0"
FOLDED = FOLDER / "folded.onnx"


def feeds(batch=4, seq=6, total=6, halve=True, extra=(2, 3)):
    sizes = {"x": (batch, seq, 4), "mask": (batch, total), "extra": extra}
    arrays = {name: np.ones(shape, np.float32) for name, shape in sizes.items()}
    return arrays | {"halve": np.array(halve)}


# One for each thing that the model stores, all of which its graph alone would take.
BREACHES = [
    {"batch": 0},
    {"batch": 5},
    {"total": 5},
    {"seq": 5},
    {"halve": False},
    {"extra": (3, 2)},
]


@pytest.mark.parametrize("breach", BREACHES, ids=str)
def test_all_that_the_folded_model_stores_is_enforced(breach):
    dimwise.analyze(FOLDED, stored_assumptions=False).guard().check(feeds(**breach))
    for model in (FOLDED, dimwise.annotate(FOLDED).to_bytes(), dimwise.fold(FOLDED).to_bytes()):
        guard = dimwise.analyze(model).guard()
        assert guard.check(feeds()).output_shape("y") == (4, 6, 4)
        with pytest.raises(dimwise.ShapeError):
            guard.check(feeds(**breach))


def test_the_folded_model_can_be_rewritten_again():
    fixed = dimwise.fix(FOLDED, dims={"batch": 4, "seq": 6})
    assert outputs(fixed.to_bytes(), feeds()) == outputs(FOLDED.read_bytes(), feeds())


def test_the_header_compiles_and_holds_its_conditions(tmp_path):
    main = f"""#include "{FOLDER / "contract.inc"}"
    #include <cstdio>
    using S = dimwise::Dims;
    using enum dimwise::DType;
    using T = dimwise::ShapeRef;
    bool runs(int batch, int seq, int total, int rows) {{
      const auto sizes = dimwise::try_match<released::inputs>(
          T(S{{batch, seq, 4}}, float32), T(S{{batch, total}}, float32), T(S{{}}, boolean),
          T(S{{2, 3}}, float32));
      return sizes && dimwise::try_match<released::outputs>(
          T(S{{batch, rows, 4}}, float32), T(S{{1}}, int64), T(S{{2, 3}}, float32), sizes.value());
    }}
    int main() {{
      std::printf("%s %d%d%d%d%d", released::output_names[1].data(), runs(4, 6, 6, 6),
                  runs(5, 6, 6, 6), runs(4, 5, 6, 5), runs(4, 6, 5, 6), runs(4, 6, 6, 3));
    }}"""
    assert output_of(tmp_path, main) == "count 10000"


def losses(old, new, place="report"):
    """What a program that reads the old report would miss in the new one. Sentences may change."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key not in new:
                yield f"{place}.{key}"
            elif key not in ("message", "remedy"):
                yield from losses(old[key], new[key], f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and not place.endswith(".shape"):
        yield from (f"{place}: {one}" for one in old if all(any(losses(one, n)) for n in new))
    elif old != new:
        yield f"{place}: {old} is now {new}"


def test_the_policy_finds_the_same_and_the_report_only_gains():
    old = json.loads((FOLDER / "shapes.json").read_text())
    new = shapes(FOLDED, "--policy", FOLDER / "policy.toml").report
    assert list(losses(old, new)) == []
    assert len(new["violations"]) == len(old["violations"]) == 8
