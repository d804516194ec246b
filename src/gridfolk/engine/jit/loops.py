"""`simd`: a `range` whose iterations run side by side in vector registers.

Grid worlds write many runs of 5 to 100 numbers, but LLVM vectorises a plain loop for long ones: it first
checks that the arrays do not overlap, and leaves the last iterations, here often all, to scalar code. Numba
has no way to say otherwise, so we attach LLVM's own loop hints to the code that it writes.
"""

from collections.abc import Mapping
from typing import Any

import numba
from llvmlite import ir as llvm
from numba.core.analysis import compute_cfg_from_blocks
from numba.extending import intrinsic

_MASKED_WIDTH = 16
_FLAG, _NUMBER, _PAIR = llvm.IntType(1), llvm.IntType(32), llvm.IntType(64)


def _as_range(typing: Any, count: Any) -> Any:
    signature = typing.resolve_function_type(range, (count,), {})

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.get_function(range, signature)(builder, values)

    return signature, generate


def _as_one_load(typing: Any, cells: Any, index: Any) -> Any:
    if cells != numba.int32[:, ::1]:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.bitcast(
            context.make_array(cells)(context, builder, values[0]).data, _PAIR.as_pointer()
        )
        both = builder.load(builder.gep(start, [values[1]]), align=4)
        halves = (builder.trunc(half, _NUMBER) for half in (both, builder.lshr(both, _PAIR(32))))
        return context.make_tuple(builder, signature.return_type, list(halves))

    return numba.types.UniTuple(numba.int32, 2)(cells, numba.int64), generate


simd, read_cell = intrinsic(_as_range), intrinsic(_as_one_load)


class _Distinct(llvm.MDValue):
    """A metadata node with an identity of its own, which llvmlite cannot make."""

    __hash__, __eq__ = object.__hash__, object.__eq__

    def __init__(self, module: llvm.Module) -> None:
        super().__init__(module, (), name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


def hint_loops(lower: Any, jumps: Mapping[Any, llvm.Instruction], vectorize: bool) -> None:
    """Hint the loops of a kernel that is being lowered. `jumps` holds each block's last instruction."""
    accesses = None
    for loop in compute_cfg_from_blocks(lower.blocks).loops().values():
        body = (lower.blocks[label] for label in loop.body)
        returns = [jumps[block] for block in body if loop.header in block.terminator.get_targets()]
        # Unrolling a loop of unknown length costs more to enter, and to compile, than short loops repay.
        hints: dict[str, list[Any]] = {"unroll.runtime.disable": []}
        if _is_simd(lower, loop) and not numba.config.BOUNDSCHECK:
            accesses = accesses or _Distinct(lower.module)
            hints |= {"parallel_accesses": [accesses], **_masking(lower.context)}
        elif not vectorize:
            hints |= {"vectorize.width": [_NUMBER(1)], "interleave.count": [_NUMBER(1)]}
        node = _Distinct(lower.module)
        lines = (lower.module.add_metadata([f"llvm.loop.{name}", *values]) for name, values in hints.items())
        node.operands = (node, *lines)
        for jump in returns:
            jump.set_metadata("llvm.loop", node)
    if accesses:
        _group_accesses(lower.function, accesses)


def _is_simd(lower: Any, loop: Any) -> bool:
    calls = (call for label in loop.entries for call in lower.blocks[label].find_exprs("call"))
    return any(getattr(lower.typeof(call.func.name), "typing_key", None) is simd for call in calls)


def _group_accesses(function: llvm.Function, group: _Distinct) -> None:
    for block in function.blocks:
        for instruction in block.instructions:
            if isinstance(instruction, llvm.LoadInstr | llvm.StoreInstr | llvm.CallInstr):
                instruction.set_metadata("llvm.access.group", group)


def _masking(context: Any) -> dict[str, list[Any]]:
    """Mask the last round instead of leaving it to scalar code, which only AVX-512 does cheaply."""
    if "+avx512bw" not in context.codegen().magic_tuple()[-1]:
        return {}
    return {
        "vectorize.predicate.enable": [_FLAG(1)],
        "vectorize.width": [_NUMBER(_MASKED_WIDTH)],
        "interleave.count": [_NUMBER(1)],
        # A loop of known length would be unrolled before it could be vectorised.
        "unroll.disable": [],
    }
