"""Numba's usual compiler, with two additions to the step that writes LLVM's code: loop hints, and entries."""

from typing import Any

from numba.core import compiler, lowering, typed_passes
from numba.core.compiler_machinery import register_pass

from gridfolk.engine.jit import loops, packing


class _Lower(lowering.Lower):
    def lower_normal_function(self, description: Any) -> None:
        self._jumps: dict[Any, Any] = {}
        super().lower_normal_function(description)
        loops.hint_loops(self, self._jumps, self.metadata["vectorize"])
        if self.flags.no_cpython_wrapper:
            packing.add_entry(self)

    def post_block(self, block: Any) -> None:
        super().post_block(block)
        if self.generator_info is None:
            self._jumps[block] = self.builder.block.terminator


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "gridfolk_lowering"
    lowering_class = _Lower


class KernelCompiler(compiler.CompilerBase):
    vectorize = True

    def define_pipelines(self) -> list[Any]:
        self.state.metadata["vectorize"] = self.vectorize
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class ScalarKernelCompiler(KernelCompiler):
    vectorize = False
