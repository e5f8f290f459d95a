"""The layers, with einops' own as the oracle."""

import io
import pickle

import dimwise
import pytest

import einops

torch = pytest.importorskip("torch", reason="torch is not installed")
ours = pytest.importorskip("dimwise.layers.torch")
theirs = pytest.importorskip("einops.layers.torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

LAYERS = [
    ("Rearrange", ["b c (h p) w -> b (h w) (p c) 1"], {"p": 2}),
    ("Rearrange", ["b c ... -> b (...) c"], {}),
    ("Reduce", ["b c (h 2) w -> b h c", "max"], {}),
    ("Reduce", ["b ... w -> w b", "mean"], {}),
    ("Reduce", ["b c h w -> b c h", "prod"], {"c": 3}),
    ("EinMix", ["b c h w -> b d h w", "c d", "d"], {"c": 3, "d": 5}),
    ("EinMix", ["b c (h p) w -> b (h q) w c", "q p c", "q"], {"c": 3, "p": 2, "q": 3}),
    ("EinMix", ["b c ... -> b (... d)", "c d", "d"], {"c": 3, "d": 2}),
    ("EinMix", ["b c h w -> b c h w", "c"], {"c": 3}),
]


def saved_and_loaded(layer):
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(layer), file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


def compiled(layer):
    torch.compiler.reset()
    return torch.compile(layer, backend="eager", fullgraph=True)


@pytest.mark.parametrize(("kind", "arguments", "sizes"), LAYERS)
@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer,
        lambda layer: pickle.loads(pickle.dumps(layer)),
        lambda layer: torch.jit.trace(layer, torch.rand(2, 3, 4, 8)),
        saved_and_loaded,
        compiled,
    ],
    ids=["plain", "pickled", "traced", "scripted", "compiled"],
)
def test_layers_are_einops(kind, arguments, sizes, change):
    layer, expected = (getattr(module, kind)(*arguments, **sizes) for module in (ours, theirs))
    layer.load_state_dict(expected.state_dict())
    x = torch.rand(5, 3, 8, 4)
    torch.testing.assert_close(change(layer)(x), expected(x))


def test_a_scripted_layer_refuses_a_shape_of_the_right_count():
    layer = torch.jit.script(ours.Rearrange("a b -> (a b)", a=2, b=3))
    with pytest.raises(torch.jit.Error, match="does not fit"):
        layer(torch.zeros(3, 2))


def test_parameters_start_within_einops_bounds():
    arguments, sizes = ("b c -> b d", "c d", "d"), {"c": 50, "d": 2000}
    layer, expected = ours.EinMix(*arguments, **sizes), theirs.EinMix(*arguments, **sizes)
    for own, other in zip(layer.parameters(), expected.parameters(), strict=True):
        torch.testing.assert_close(own.abs().max(), other.abs().max(), atol=0.005, rtol=0)


@pytest.mark.parametrize(
    ("kind", "arguments", "sizes"),
    [
        ("Rearrange", ["a b -> a"], {}),
        ("Reduce", ["a b -> a", "median"], {}),
        ("EinMix", ["a b -> a c", "b c"], {"b": 2}),
        ("EinMix", ["a b -> a b", "b c"], {"b": 2, "c": 3}),
        ("EinMix", ["a b -> a", "b", "b"], {"b": 2}),
        ("EinMix", ["... a -> a ...", "a", "a"], {"a": 2}),
        ("EinMix", ["a b -> a b", "(a b)"], {"a": 2, "b": 2}),
    ],
)
def test_mistakes_fail_when_a_layer_is_made(kind, arguments, sizes):
    with pytest.raises(einops.EinopsError):
        getattr(theirs, kind)(*arguments, **sizes)
    with pytest.raises(dimwise.EinopsError):
        getattr(ours, kind)(*arguments, **sizes)
