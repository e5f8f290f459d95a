"""einops' operations. Each keeps the patterns that it has parsed."""

from ._arrays import Operator
from ._errors import ReductionError

REARRANGE = Operator("rearrange")
REPEAT = Operator("repeat")
EINSUM = Operator("einsum")
PACK = Operator("pack")
PARSE_SHAPE = Operator("parse_shape")
REDUCE = {name: Operator(name) for name in ("sum", "mean", "min", "max", "prod", "any", "all")}


def no_such_reduction(reduction: object) -> ReductionError:
    return ReductionError(
        f"the reduction must be a function or one of {', '.join(REDUCE)}, not {reduction!r}"
    )
