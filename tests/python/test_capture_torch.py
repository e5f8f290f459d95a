"""Under torch's compilers and tracers, sizes stay symbolic and the graph stays whole."""

import dataclasses

import dimwise
import pytest
from dimwise import contract, einsum, match, pack, parse_shape, rearrange, reduce, repeat, unpack

from tests.python.einops_calls import both, random_calls, values

torch = pytest.importorskip("torch", reason="torch is not installed")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def patches(x):
    return rearrange(x, "b c (h p) (w q) -> b (h w) (p q c)", p=2, q=2)


def pooled(x):
    return reduce(x, "b c (h 2) w -> b (h c) 1", "max") + reduce(x, "b ... -> b 1 1", "mean")


def repeated(x):
    return repeat([x[:, 0], x[:, 1]], "two b h w -> (b n) h (w two) k", n=x.shape[2], k=2)


def products(x):
    return einsum(x, x[0, :, 0], "b c ... w, c w -> (b w) ...")


def grouped_products(x):
    return einsum(x, x[0, :2, 0, 0], "b c (h p) w, p -> b (w h)")


def packed(x):
    whole, shapes = pack([x, x[:, :, 0], x[:, :, 0, 0]], "b c *")
    first, second, _ = unpack(whole * 2, shapes, "b c *")
    head, rest = unpack(whole, [[2], [-1]], "b c *")
    return first + second[:, :, None] + (head.sum(2) + rest.sum(2))[:, :, None, None]


def parsed(x):
    return rearrange(x.flatten(2), "b c (h w) -> b w h c", **parse_shape(x, "_ _ h w"))


def matched(x):
    sizes = match("floating *batch 3 (h p) w where h >= 1", x, p=2)
    later = match("*#batch #c n (k + 1), *batch c ...", x[:1, :1], x, sizes)
    return x.reshape(*sizes["batch"], -1, sizes["h"], later["k"] + 1) * later["n"]


@dataclasses.dataclass
class Batch:
    images: object
    cache: object


@contract(
    "batch.images: $T b c (h p) w, batch.cache.*: $T b c, mask: #b _ -> $T b (h w) (c p)",
    p="options.p",
)
def checked(batch, options, mask=None):
    return rearrange(batch.images, "b c (h p) w -> b (h w) (c p)", p=options["p"])


def contracted(x):
    return checked(Batch(x, (x[:, :, 0, 0], x[:, :, 1, 1])), {"p": 2})


FUNCTIONS = [
    patches,
    pooled,
    repeated,
    products,
    grouped_products,
    packed,
    parsed,
    matched,
    contracted,
]
EXAMPLE = (2, 3, 4, 8)
OTHERS = [(5, 3, 8, 4), (3, 3, 6, 10)]


class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def compiled(function, example):
    torch.compiler.reset()
    graphs = []

    def keep(graph, _):
        graphs.append(graph)
        assert len(graphs) == 1, "it was compiled again for other sizes"
        return graph

    torch._dynamo.mark_dynamic(example, [0, 2, 3])
    result = torch.compile(Call(function), backend=keep, fullgraph=True)
    result(example)
    return result


def exported(function, example, strict=False):
    dim = torch.export.Dim
    sizes = {0: dim("b"), 2: 2 * dim("h", min=2), 3: 2 * dim("w", min=2)}
    program = torch.export.export(Call(function), (example,), dynamic_shapes=[sizes], strict=strict)
    return program.module()


def exported_strictly(function, example):
    return exported(function, example, strict=True)


def traced(function, example):
    return torch.jit.trace(Call(function), example)


@pytest.mark.filterwarnings("error::torch.jit.TracerWarning")
@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("capture", [compiled, exported, exported_strictly, traced])
def test_one_graph_serves_other_sizes(capture, function):
    captured = capture(function, torch.rand(EXAMPLE))
    for shape in OTHERS:
        x = torch.rand(shape)
        torch.testing.assert_close(captured(x), function(x))


def test_a_root_stays_symbolic():
    def square(x):
        side = match("b (s s)", x)["s"]
        return x.reshape(-1, side, side)

    x = torch.rand(2, 25)
    assert traced(square, torch.rand(2, 9))(x).equal(square(x))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "capture", [exported, traced, lambda f, x: torch.compile(f, backend="eager")(x)]
)
@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: rearrange(x, "b (c 2) h w -> b c 2 h w"), dimwise.PatternError),
        (lambda x: rearrange(x, "b (c k) h w -> b c k h w", k=2), dimwise.ShapeError),
        (lambda x: rearrange(x, "b c -> c b"), dimwise.ShapeError),
        (lambda x: x * match("int64 b ...", x)["b"], dimwise.ShapeError),
        (lambda x: x * match("b 4 h w", x)["b"], dimwise.ShapeError),
    ],
)
def test_mistakes_are_still_errors(capture, function, error):
    torch.compiler.reset()
    with pytest.raises(error):
        capture(function, torch.rand(EXAMPLE))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")  # einops' own
@pytest.mark.parametrize("function", ["rearrange", "repeat", "reduce", "einsum", "pack"])
def test_traces_of_random_calls_give_what_einops_does(function):
    for call, draw in random_calls(function, 60):
        tensors = [torch.from_numpy(values(draw, shape, "f8").copy()) for shape in call.shapes]
        results = []

        def record(*xs, call=call, results=results):
            results.extend(both(call, list(xs)))
            return results[0]

        torch.jit.trace(record, tuple(tensors), check_trace=False)
        torch.testing.assert_close(*results, msg=lambda text, call=call: f"{call}: {text}")


def test_jagged_tensors():
    rows = [torch.rand(2, 6), torch.rand(5, 6)]
    x = torch.nested.nested_tensor(rows, layout=torch.jagged)
    heads = rearrange(x, "b n (h d) -> b h n d", h=2)
    assert heads.unbind()[1].equal(rearrange(rows[1], "n (h d) -> h n d", h=2))
    assert rearrange(heads, "b h n d -> b n (h d)").unbind()[0].equal(rows[0])
    torch.testing.assert_close(
        reduce(x, "b n (h d) -> b n h", "sum", h=2).unbind()[0],
        reduce(rows[0], "n (h d) -> n h", "sum", h=2),
    )
    assert match("b n d, b h n _", x, heads)["n"] == x.shape[1]
