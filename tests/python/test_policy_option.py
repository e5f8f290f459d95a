"""Policies from Python. The rules themselves are tested with the library."""

import dimwise
import numpy as np
import pytest

from tests.python.models import UNET

TOML = """
max_rank = 3
max_memory = "1 kB"
dtypes = ["float32", "int64"]
allow_other_operators = true
[operators]
Relu = false
Conv.attributes.group = { min = 1.5 }
"""
RULES = {
    "max_rank": np.int64(3),
    "max_memory": "1 kB",
    "max_nodes": None,
    "dtypes": (np.float32, "int64"),
    "allow_other_operators": True,
    "operators": {"Relu": False, "Conv": {"attributes": {"group": {"min": 1.5}}}},
}


def violations(policy):
    sizes = {"image": (1, 3, 8, 8)}
    return dimwise.analyze(UNET, input_shapes=sizes, policy=policy).policy_violations


def test_every_form_of_a_policy_gives_the_same(tmp_path):
    (path := tmp_path / "policy.toml").write_text(TOML)
    expected = violations(dimwise.Policy.parse(TOML))
    assert {"max_rank", "max_memory", "operators.Conv.attributes.group"} < {v.key for v in expected}
    assert {v.op for v in expected if "Relu" in v.key} == {"Relu"}
    for policy in (path, str(path), dimwise.Policy.load(path), RULES, dimwise.Policy(**RULES)):
        assert violations(policy) == expected
    assert violations(dimwise.Policy()) == violations(None) == ()


def test_a_violation_is_an_error_with_its_place():
    a = dimwise.analyze(UNET, policy={"max_inputs": 0})
    (violation,) = a.policy_violations
    assert (violation.key, violation.node, violation.is_unproved) == ("max_inputs", None, False)
    with pytest.raises(dimwise.ModelError, match="max_inputs") as caught:
        a.raise_for_errors()
    assert caught.value.code == "policy-violation"


@pytest.mark.parametrize(
    ("make", "kind", "words"),
    [
        (lambda: dimwise.Policy(max_rnak=3), ValueError, "^(?!policy).*max_rnak"),
        (lambda: dimwise.Policy({'a" = 1\nmax_rank': 3}), ValueError, 'a" = 1'),
        (lambda: dimwise.Policy(max_rank=object()), TypeError, "max_rank"),
        (lambda: dimwise.Policy({3: 3}), TypeError, "key"),
        (lambda: dimwise.Policy.parse("\nmax_rnak = 3"), ValueError, "policy:2"),
        (lambda: violations("absent.toml"), FileNotFoundError, "absent.toml"),
        (lambda: violations(3), TypeError, "policy"),
    ],
)
def test_a_bad_policy(make, kind, words):
    with pytest.raises(kind, match=words):
        make()


def test_the_weight_scan_shows_progress_and_can_be_stopped():
    steps = []
    dimwise.analyze(UNET, policy={"scan_weights": True}, progress=lambda *step: steps.append(step))
    total = steps[0][1]
    assert total > 50_000 and (steps[0], steps[-1]) == ((0, total), (total, total))
    with pytest.raises(ZeroDivisionError):
        dimwise.analyze(UNET, policy={"scan_weights": True}, progress=lambda done, _: 1 / done)
