"""`simd`: a `range` whose turns run side by side in vector registers.

Grid worlds write many runs of 5 to 100 numbers. LLVM vectorises a plain loop for long runs: it first
checks that the arrays do not overlap, and leaves the last turns, here often all, to scalar code. Numba
has no way to say otherwise, so kernels are lowered with a step that attaches LLVM's own loop hints.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir as llvm
from numba.core import compiler, ir_utils, lowering, typed_passes
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import register_pass
from numba.extending import intrinsic


def _typed_as_range(typing: Any, count: Any) -> Any:
    """`range(count)`, for an innermost loop in which no turn touches memory that another turn writes."""
    signature = typing.resolve_function_type(range, (count,), {})
    return signature, lambda context, builder, _, values: context.get_function(range, signature)(
        builder, values
    )


simd: Callable[[int], range] = range if numba.config.DISABLE_JIT else intrinsic(_typed_as_range)


class _Distinct(llvm.MDValue):  # type: ignore[misc]
    """A node with an identity of its own, which llvmlite cannot make."""

    __hash__, __eq__ = object.__hash__, object.__eq__

    def __init__(self, module: llvm.Module) -> None:
        super().__init__(module, (), name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


class _HintingLower(lowering.Lower):  # type: ignore[misc]
    def lower_function_body(self) -> Any:
        self._last_blocks: dict[Any, llvm.Block] = {}
        entry = super().lower_function_body()
        accesses = _Distinct(self.module)
        for loop in compute_cfg_from_blocks(self.blocks).loops().values():
            # Unrolling a loop of unknown length costs more to enter, and to compile, than short loops repay.
            hints: dict[str, Any] = {"unroll.runtime.disable": None}
            if self._is_simd(loop) and not numba.config.BOUNDSCHECK:
                self._join(accesses)
                hints |= {"parallel_accesses": accesses, "unroll.disable": None, **self._masking()}
            self._hint(loop, hints)
        return entry

    def post_block(self, block: Any) -> None:
        super().post_block(block)
        self._last_blocks[id(block)] = self.builder.block

    def _is_simd(self, loop: Any) -> bool:
        for advance in self.blocks[loop.header].find_exprs("iternext"):
            iterator = ir_utils.guard(ir_utils.get_definition, self.func_ir, advance.value)
            source = iterator and ir_utils.guard(ir_utils.get_definition, self.func_ir, iterator.value)
            return getattr(source, "op", None) == "call" and self.typeof(source.func.name).typing_key is simd
        return False

    def _join(self, accesses: _Distinct) -> None:
        for block in self.function.blocks:
            for instruction in block.instructions:
                if isinstance(instruction, llvm.LoadInstr | llvm.StoreInstr | llvm.CallInstr):
                    instruction.set_metadata("llvm.access.group", accesses)

    def _masking(self) -> dict[str, Any]:
        """Only with AVX-512 is a masked last round cheap for every type of number."""
        if "+avx512bw" not in self.context.codegen().magic_tuple()[-1]:
            return {}
        flag, number = llvm.IntType(1), llvm.IntType(32)
        return {
            "vectorize.predicate.enable": flag(1),
            "vectorize.width": number(16),
            "interleave.count": number(1),
        }

    def _hint(self, loop: Any, hints: dict[str, Any]) -> None:
        node = _Distinct(self.module)
        lines = ([f"llvm.loop.{name}", *([] if value is None else [value])] for name, value in hints.items())
        node.operands = (node, *map(self.module.add_metadata, lines))
        for label in loop.body:
            if loop.header in self.blocks[label].terminator.get_targets():
                self._last_blocks[id(self.blocks[label])].terminator.set_metadata("llvm.loop", node)


@register_pass(mutates_CFG=True, analysis_only=False)
class _HintingLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "gridfolk_lowering"
    lowering_class = _HintingLower


class HintingCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_HintingLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
