"""Reductions and running totals."""

from fuzz.differential.draw import FLOAT, Draw
from fuzz.differential.registry import generator

_SUMMABLE = ("float32", "float32", "float64", "int64", "int64", "int32")


@generator("ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean", weight=4)
@generator("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare", weight=1.5)
def reduce(g: Draw, op: str) -> None:
    x = g.tensor(_SUMMABLE)
    since = 13 if op == "ReduceSum" else 18
    axes = [g.signed(axis, x.rank) for axis in g.axes(x.rank, 0)]
    given = axes if axes or g.chance(0.3) else None
    g.with_axes(op, x, given, since, keepdims=g.flag(), noop_with_empty_axes=g.flag(since))


@generator("ArgMax", "ArgMin", weight=1.5)
def arg_extreme(g: Draw, op: str) -> None:
    x = g.tensor((*FLOAT, "int32"), (1, 4))
    axis = g.signed(g.axis(x.rank), x.rank) or g.maybe(0)
    found = g.op(op, x, axis=axis, keepdims=g.flag(), select_last_index=g.flag(since=12))
    if g.chance(0.2):
        g.op("Gather", g.weight([max(x.dims[axis or 0].sizes) + g.between(0, 1)]), found)


@generator("CumSum", since=11)
@generator("CumProd", since=26, weight=0.5)
def accumulate(g: Draw, op: str) -> None:
    x = g.tensor(_SUMMABLE, (1, 4))
    axis = g.constant(g.signed(g.axis(x.rank), x.rank), g.pick("int64", "int32"))
    g.op(op, x, axis, exclusive=g.flag(), reverse=g.flag())
