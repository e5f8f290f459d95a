"""Contracts and einops on torch's tensors, with einops as the oracle."""

import dimwise
import pytest
from dimwise import einsum, pack, rearrange, rearrange_into, reduce, repeat, unpack

from tests.python.einops_calls import both, random_calls, relaid, values

torch = pytest.importorskip("torch", reason="torch is not installed")

FUNCTIONS = ["rearrange", "repeat", "reduce", "einsum", "pack"]
FLOATS = [torch.float32, torch.float64]
OTHERS = [torch.bfloat16, torch.int8, torch.int32, torch.int64, torch.uint8, torch.bool]


class Tagged(torch.Tensor):
    pass


def tensors_for(call, draw, dtype=torch.float64):
    arrays = [relaid(draw, values(draw, shape, "f8"), may_reverse=False) for shape in call.shapes]
    return [torch.from_numpy(x).to(dtype) for x in arrays]


def shares_memory(a, b):
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def flipped(x):
    return rearrange(x, "a b -> (b a)")


@pytest.mark.parametrize("function", FUNCTIONS)
def test_results_are_einops(function):
    for call, draw in random_calls(function, 500):
        dtype = draw.choice(FLOATS if function == "einsum" else FLOATS + OTHERS)
        tensors = tensors_for(call, draw, dtype)
        ours, expected = both(call, tensors)
        torch.testing.assert_close(ours, expected, msg=lambda text, call=call: f"{call}: {text}")
        is_view = shares_memory(expected, tensors[0])
        if function != "einsum":
            assert shares_memory(ours, tensors[0]) == is_view, call


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.to("meta"),
        lambda x: x.as_subclass(Tagged),
        lambda x: torch.complex(x, x + 1).conj(),
        lambda x: torch.complex(x, x + 1).conj().imag,
    ],
    ids=["meta", "subclass", "conj", "neg"],
)
def test_other_tensors_use_their_own_methods(function, change):
    for call, draw in random_calls(function, 100):
        tensors = [change(x) for x in tensors_for(call, draw)]
        if tensors[0].is_complex() and call.reduction in [("min",), ("max",)]:
            continue
        ours, expected = both(call, tensors)
        assert type(ours) is type(expected)
        torch.testing.assert_close(ours, expected)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_gradients_are_einops(function):
    for call, draw in random_calls(function, 100):
        if call.reduction in [("any",), ("all",)]:
            continue
        tensors = tensors_for(call, draw)
        wanted = draw.choice(tensors).requires_grad_()
        ours, expected = both(call, tensors)
        weights = torch.arange(ours.numel()).reshape(ours.shape).double()
        gradients = [torch.autograd.grad(y, wanted, weights) for y in (ours, expected)]
        torch.testing.assert_close(*gradients)


def test_plain_tensors_use_the_kernels(monkeypatch):
    x = torch.arange(6.0).reshape(2, 3)
    for name in ("reshape", "permute", "sum"):
        monkeypatch.setattr(torch.Tensor, name, None)
    monkeypatch.setattr(torch, "einsum", None)
    monkeypatch.setattr(torch, "cat", None)
    assert flipped(x).tolist() == [0, 3, 1, 4, 2, 5]
    assert reduce(x, "a b -> a", "sum").tolist() == [3, 12]
    assert einsum(x, x, "a b, a b -> a").tolist() == [5, 50]
    assert pack([x, x[0]], "*")[0].resize_(100).shape == (100,)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tracers_and_transforms_see_the_work():
    x, y = torch.zeros(2, 3), torch.arange(6.0).reshape(2, 3)
    expected = flipped(y)
    assert torch.jit.trace(flipped, x)(y).equal(expected)
    from torch.fx.experimental.proxy_tensor import make_fx

    assert make_fx(flipped)(x)(y).equal(expected)
    assert torch.vmap(flipped)(torch.stack([x, y]))[1].equal(expected)
    assert torch.func.jvp(flipped, (x,), (y,))[1].equal(expected)
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        assert forward.unpack_dual(flipped(forward.make_dual(x, y))).tangent.equal(expected)
    with torch.autocast("cpu"):
        assert einsum(y, y, "a b, c b -> a c").dtype == torch.bfloat16
    with torch.inference_mode():
        assert flipped(y.clone()).equal(expected)


@pytest.mark.parametrize("shapes", [[(), (3,)], [(1,), (3,)], [(2,), (3,)]])
def test_the_type_of_an_integer_einsum_is_torchs(shapes):
    a, b = (torch.full(shape, 200, dtype=torch.uint8) for shape in shapes)
    torch.testing.assert_close(einsum(a, b, "..., j -> j"), torch.einsum("...,j->j", a, b))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8])
def test_a_conversion_is_the_same_by_kernels_and_by_methods(dtype):
    x = torch.arange(24.0).reshape(2, 4, 3)
    convert = dimwise.Convert("c", scale=torch.tensor([0.5, 100, -1]), bias=0.25)
    expected = (x * torch.tensor([0.5, 100, -1]) + 0.25).permute(2, 0, 1)
    expected = expected if dtype.is_floating_point else expected.round().clamp(0, 255)
    for source in (x, x.clone().requires_grad_()):
        out = rearrange_into(torch.empty(3, 2, 4, dtype=dtype), source, "h w c -> c h w", convert)
        assert (dimwise.asnumpy(out.float()) == expected.to(dtype).float().numpy()).all()


@pytest.mark.parametrize(
    "write",
    [
        lambda x: rearrange(x, "a b -> (a b)").zero_(),
        lambda x: rearrange_into(x, torch.zeros(2, 2), "a b -> b a"),
    ],
)
def test_autograd_notices_writes(write):
    x = torch.ones(2, 2)
    loss = (torch.ones(2, 2, requires_grad=True) * x).sum()
    write(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("needs_gradients", [False, True])
def test_writes(needs_gradients):
    x = torch.arange(4.0, requires_grad=needs_gradients).reshape(2, 2) + 0
    assert repeat(x, "a b -> n a b", n=2).stride() == (0, 2, 1)
    assert rearrange_into(x, x, "a b -> b a").tolist() == [[0, 2], [1, 3]]
    assert x.requires_grad == needs_gradients
    unpack(x, [[], []], "* b")[1].zero_()
    assert x.tolist() == [[0, 2], [0, 0]]
    with pytest.raises(dimwise.ShapeError, match=r"holds torch\.int64"):
        rearrange_into(x.long(), x, "a b -> b a")


def test_empty_and_offset_tensors():
    empty = torch.zeros(0, 3)
    assert flipped(empty).shape == (0,)
    assert reduce(empty, "a b -> b", "sum").tolist() == [0, 0, 0]
    assert repeat(empty, "a b -> a b 2").shape == (0, 3, 2)
    assert rearrange(torch.arange(6).reshape(3, 2)[1:], "a b -> (a b)").tolist() == [2, 3, 4, 5]


def test_contracts_read_shapes_and_types():
    x = torch.zeros(2, 8, dtype=torch.bfloat16, device="meta")
    assert dimwise.match("bfloat16 b (h p), b _", x, x.shape, p=4) == {"b": 2, "h": 2, "p": 4}
    with pytest.raises(dimwise.ShapeError, match="is bfloat16, but must be integer"):
        dimwise.match("integer b n", x)


def test_large_products_go_to_torch(monkeypatch):
    a, b = (torch.randint(-3, 4, shape).float() for shape in [(2, 400, 390), (385, 390)])
    calls = []
    bmm = torch.bmm
    monkeypatch.setattr(torch, "bmm", lambda *x, out: calls.append(bmm(*x, out=out)))
    assert torch.equal(einsum(a, b, "n i k, j k -> n i j"), a @ b.T)
    assert calls
