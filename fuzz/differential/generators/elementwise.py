"""Element-wise operators, broadcasting and casts."""

from collections.abc import Sequence

from fuzz.differential.builder import Contents
from fuzz.differential.draw import ANY, FLOAT, FLOATS, INTEGERS, NUMBERS, Draw, Size
from fuzz.differential.registry import generator
from fuzz.differential.value import Value, type_number

_BOOL = ("bool",)
_CAST_TARGETS = (*ANY, "int16", "uint16", "uint32", "uint64")


def partner(g: Draw, x: Value, dtype: str | None = None, contents: Contents = (-2, 3)) -> Value:
    """A new tensor whose shape broadcasts with that of x."""
    sizes: list[Size] = [
        g.extent() if dim.fixed == 1 else g.pick_size(dim, dim, dim, 1) for dim in x.dims
    ]
    sizes = [g.extent(), *sizes] if g.chance(0.1) else sizes[g.pick(0, 0, g.between(0, x.rank)) :]
    return g.shaped(dtype or x.dtype, sizes, contents)


def _broadcasts(a: Value, b: Value) -> bool:
    pairs = zip(reversed(a.dims), reversed(b.dims), strict=False)
    return all(p.sizes == q.sizes or 1 in (p.fixed, q.fixed) for p, q in pairs)


def _operands(g: Draw, dtypes: Sequence[str], count: int = 2) -> list[Value]:
    x = g.tensor(dtypes)
    operands = [x]
    for _ in range(count - 1):
        other = g.existing(
            lambda y: y is not x and y.kind == "tensor" and y.dtype == x.dtype and _broadcasts(x, y)
        )
        if other and g.chance(0.6):
            operands.append(other)
        else:
            operands.append(g.weight([], x.dtype, (0, 4)) if g.chance(0.25) else partner(g, x))
    g.rng.shuffle(operands)
    return operands


@generator("Acos", "Asin", "Atan", "Cos", "Sin", "Tan", "Exp", "Log", "Sqrt", "Tanh", weight=0.6)
@generator("Ceil", "Floor", "Reciprocal", "Sigmoid", "Softplus", "Softsign", weight=0.4)
@generator("Elu", "HardSigmoid", "LeakyRelu", "Selu", weight=0.3)
@generator("Acosh", "Asinh", "Atanh", "Cosh", "Sinh", "Erf", "IsNaN", "Shrink", since=9, weight=0.5)
@generator("IsInf", "ThresholdedRelu", "Round", "Celu", since=12, weight=0.3)
@generator("HardSwish", "Mish", "Gelu", since=20, weight=0.2)
@generator("Swish", since=24, weight=0.1)
def float_function(g: Draw, op: str) -> None:
    g.op(op, g.tensor(FLOATS))


@generator("Abs", "Neg", "Relu", "Identity")
@generator("Sign", since=9, weight=0.3)
def number_function(g: Draw, op: str) -> None:
    g.op(op, g.tensor(NUMBERS))


@generator("Add", "Sub", "Mul", weight=4)
@generator("Equal", "Less", "Greater", weight=1.5)
@generator("LessOrEqual", "GreaterOrEqual", since=12, weight=0.7)
def binary(g: Draw, op: str) -> None:
    g.op(op, *_operands(g, NUMBERS))


@generator("Div")
@generator("Mod", since=10)
def divide(g: Draw, op: str) -> None:
    x = g.tensor(NUMBERS)
    # An integer divisor of 0 would make the run fail because of its contents.
    divisor = partner(g, x, contents=(1, 4)) if g.chance(0.5) else g.weight([], x.dtype, (1, 5))
    fmod = 1 if x.dtype.startswith("float") else g.flag()
    g.op(op, x, divisor, fmod=fmod if op == "Mod" else None)


@generator("Pow", weight=0.5)
def power(g: Draw, op: str) -> None:
    x = g.tensor(NUMBERS if g.opset >= 12 else FLOAT)
    dtype = g.pick(x.dtype, "float32", "int64") if g.opset >= 12 else x.dtype
    g.op(op, x, partner(g, x, dtype, (0, 2)) if g.chance(0.4) else g.weight([], dtype, (0, 3)))


@generator("Min", "Max", "Sum", "Mean", weight=1.5)
def variadic(g: Draw, op: str) -> None:
    dtypes = NUMBERS if op in ("Min", "Max") and g.opset >= 12 else FLOAT
    g.op(op, *_operands(g, dtypes, g.between(1, 3)))


@generator("And", "Or", "Xor", "Not")
def logic(g: Draw, op: str) -> None:
    g.op(op, *_operands(g, _BOOL, 1 if op == "Not" else 2))


@generator("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot", since=18)
def bitwise(g: Draw, op: str) -> None:
    g.op(op, *_operands(g, INTEGERS, 1 if op == "BitwiseNot" else 2))


@generator("BitShift", since=11, weight=0.4)
def bit_shift(g: Draw, op: str) -> None:
    x = g.tensor(("uint8", "uint32", "uint64"))
    amount = partner(g, x, contents=(0, 3)) if g.chance(0.4) else g.weight([], x.dtype, (0, 7))
    g.op(op, x, amount, direction=g.pick("LEFT", "RIGHT"))


@generator("Where", since=9, weight=1.5)
def where(g: Draw, op: str) -> None:
    a, b = _operands(g, NUMBERS)
    mask = g.existing(lambda y: y.kind == "tensor" and y.dtype == "bool" and _broadcasts(a, y))
    g.op(op, mask or partner(g, a, "bool"), a, b)


@generator("PRelu", weight=0.4)
def prelu(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT)
    g.op(op, x, partner(g, x))


@generator("Clip", weight=0.7)
def clip(g: Draw, op: str) -> None:
    x = g.tensor(NUMBERS if g.opset >= 12 else FLOAT)
    low, high = g.maybe(g.between(0, 4)), g.maybe(g.between(2, 8))
    if g.opset < 11:
        g.op(op, x, min=low if low is None else float(low), max=high and float(high))
    else:
        g.op(op, x, *(None if end is None else g.constant(end, x.dtype) for end in (low, high)))


@generator("Dropout", weight=0.4)
def dropout(g: Draw, op: str) -> None:
    ratio = g.constant(0.25) if g.opset >= 12 and g.chance(0.5) else None
    g.ops(op, g.tensor(FLOAT), ratio, outputs=g.between(1, 2))


@generator("Cast", weight=1.5)
def cast(g: Draw, op: str) -> None:
    g.op(op, g.tensor(), to=type_number(g.pick(*_CAST_TARGETS)))


@generator("CastLike", since=15, weight=0.5)
def cast_like(g: Draw, op: str) -> None:
    g.op(op, g.tensor(), g.tensor())


@generator("BitCast", since=26, weight=0.5)
def bit_cast(g: Draw, op: str) -> None:
    source, target = g.pick(("int32", "float32"), ("int64", "uint64"), ("uint8", "int8"))
    g.op(op, g.tensor((source,)), to=type_number(target))


@generator("StringConcat", "StringSplit", "RegexFullMatch", since=20, weight=0.5)
def strings(g: Draw, op: str) -> None:
    x = g.input("object", [g.extent() for _ in range(g.between(0, 2))])
    if op == "StringConcat":
        g.op(op, x, partner(g, x))
    elif op == "StringSplit":
        g.ops(op, x, outputs=2, delimiter=g.maybe(" "), maxsplit=g.maybe(1))
    else:
        g.op(op, x, pattern="a.*")
