"""`simd`: a `range` whose turns run side by side in vector registers.

Grid worlds write many runs of 5 to 100 numbers, but LLVM vectorises a plain loop for long ones: it first
checks that the arrays do not overlap, and leaves the last turns, here often all, to scalar code. Numba
has no way to say otherwise, so we attach LLVM's own loop hints to the code that it writes.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numba
from llvmlite import ir as llvm
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.ir_utils import get_definition, guard
from numba.extending import intrinsic

SIMD_WIDTH = 16


def _as_range(typing: Any, count: Any) -> Any:
    """`range(count)`, for an innermost loop in which no turn touches memory that another turn writes."""
    signature = typing.resolve_function_type(range, (count,), {})

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.get_function(range, signature)(builder, values)

    return signature, generate


simd: Callable[[int], range] = range if numba.config.DISABLE_JIT else intrinsic(_as_range)


class _Distinct(llvm.MDValue):
    """A metadata node with an identity of its own, which llvmlite cannot make."""

    __hash__, __eq__ = object.__hash__, object.__eq__

    def __init__(self, module: llvm.Module) -> None:
        super().__init__(module, (), name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


def hint_loops(lower: Any, jumps: Mapping[Any, llvm.Instruction]) -> None:
    """Hint the loops of a kernel that is being lowered. `jumps` holds each block's last instruction."""
    accesses = None
    for loop in compute_cfg_from_blocks(lower.blocks).loops().values():
        # Unrolling a loop of unknown length costs more to enter, and to compile, than short loops repay.
        hints: dict[str, list[Any]] = {"unroll.runtime.disable": []}
        if _is_simd(lower, lower.blocks[loop.header]) and not numba.config.BOUNDSCHECK:
            accesses = accesses or _group_accesses(lower.function)
            hints |= {"parallel_accesses": [accesses], **_masking(lower.context)}
        node = _Distinct(lower.module)
        lines = (lower.module.add_metadata([f"llvm.loop.{name}", *values]) for name, values in hints.items())
        node.operands = (node, *lines)
        for block in (lower.blocks[label] for label in loop.body):
            if loop.header in block.terminator.get_targets():
                jumps[block].set_metadata("llvm.loop", node)


def _is_simd(lower: Any, header: Any) -> bool:
    source = next(header.find_exprs("iternext"), None)
    for expected in ("getiter", "call"):
        source = source and guard(get_definition, lower.func_ir, source.value)
        if getattr(source, "op", None) != expected:
            return False
    return getattr(lower.typeof(source.func.name), "typing_key", None) is simd


def _group_accesses(function: llvm.Function) -> _Distinct:
    group = _Distinct(function.module)
    for block in function.blocks:
        for instruction in block.instructions:
            if isinstance(instruction, llvm.LoadInstr | llvm.StoreInstr | llvm.CallInstr):
                instruction.set_metadata("llvm.access.group", group)
    return group


def _masking(context: Any) -> dict[str, list[Any]]:
    """Mask the last round instead of leaving it to scalar code. Only AVX-512 does so cheaply for all types."""
    if "+avx512bw" not in context.codegen().magic_tuple()[-1]:
        return {}
    flag, number = llvm.IntType(1), llvm.IntType(32)
    return {
        "vectorize.predicate.enable": [flag(1)],
        "vectorize.width": [number(SIMD_WIDTH)],
        "interleave.count": [number(1)],
        # A loop of known length would be unrolled before it could be vectorised.
        "unroll.disable": [],
    }
