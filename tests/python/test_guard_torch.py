"""The guard on PyTorch's tensors."""

import dimwise
import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64])
def test_types_shapes_and_elements(dtype):
    guard = dimwise.Guard({"x": (dtype, ["rows", 3])})
    x = torch.ones(3, 4, dtype=dtype).T
    assert guard.check({"x": x}, finite=True) == {"rows": 4}
    assert guard.check({"x": x[:0]}, finite=True) == {"rows": 0}
    assert guard.check({"x": x.to("meta")}) == {"rows": 4}
    with pytest.raises(dimwise.ShapeError, match="is int32"):
        guard.check({"x": torch.ones(4, 3, dtype=torch.int32)})
    x[2, 1] = torch.inf
    with pytest.raises(dimwise.ShapeError) as caught:
        guard.check({"x": x.requires_grad_()}, finite=True)
    assert (caught.value.code, caught.value.element) == ("not-finite", 7)
