"""The functions of `plain`, written on LLVM's vectors so that a block of sums stays in registers.

And the two instructions that `workers` needs.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir as llvm
from numba.core import cgutils
from numba.extending import intrinsic

from gridfolk.engine.jit.linalg.plain import LANES

types: Any = numba.types
_INDEX, _LANE = llvm.IntType(64), llvm.IntType(32)
_VECTOR = llvm.VectorType(llvm.FloatType(), LANES)
_ZEROS = llvm.Constant(_VECTOR, None)
_MATRIX, _ROW, _INDICES = types.float32[:, ::1], types.float32[::1], types.uint32[::1]
_DIGEST = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()

# By the vectors in a block's row, the rows that blocks may have. The first that fits is taken.
_WIDE_BLOCKS = {4: (6, 2, 1), 1: (8, 1)}
_NARROW_BLOCKS = {1: (6, 2, 1)}


class _Writer:
    """Writes loops over vectors of `LANES` floats. Offsets and sizes are LLVM's values, and count floats."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.builder = builder
        self.wide = "+avx512f" in context.codegen().magic_tuple()[-1]

    def at(self, pointer: Any, *offsets: Any) -> Any:
        for offset in offsets:
            pointer = self.builder.gep(pointer, [_INDEX(offset) if isinstance(offset, int) else offset])
        return pointer

    def load(self, pointer: Any, vector: int) -> Any:
        return self.builder.load(self._as_vector(pointer, vector), align=4)

    def store(self, value: Any, pointer: Any, vector: int) -> None:
        self.builder.store(value, self._as_vector(pointer, vector), align=4)

    def shuffle(self, vector: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(
            vector, vector, llvm.Constant(llvm.VectorType(_LANE, LANES), lanes)
        )

    def broadcast(self, number: Any) -> Any:
        return self.shuffle(self.builder.insert_element(_ZEROS, number, _LANE(0)), [0] * LANES)

    def new_sum(self) -> Any:
        return cgutils.alloca_once_value(self.builder, _ZEROS)

    def fma(self, a: Any, b: Any, c: Any) -> Any:
        kind = llvm.FunctionType(_VECTOR, [_VECTOR] * 3)
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.fma.v{LANES}f32")
        return self.builder.call(function, [a, b, c])

    def add_product(self, total: Any, a: Any, b: Any) -> None:
        self.builder.store(self.fma(a, b, self.builder.load(total)), total)

    def raised(self, total: Any, floor: Any) -> Any:
        """NaN stays NaN, so that it reaches the loss."""
        value = self.builder.load(total)
        return self.builder.select(self.builder.fcmp_ordered("<", value, floor), floor, value)

    def blocks(self, stop: Any, sizes: Sequence[int], unit: int = 1) -> Iterator[tuple[Any, int]]:
        """Loops that cover 0 to `stop` with blocks of each size in turn. Gives a block's start and size."""
        builder, start = self.builder, _INDEX(0)
        for size in sizes:
            step = _INDEX(size * unit)
            end = builder.sub(stop, builder.urem(builder.sub(stop, start), step))
            with cgutils.for_range_slice(builder, start, end, step) as (first, _):
                yield first, size
            start = end

    @contextmanager
    def terms(self, values: Any, index: Any, matrix: Any, column: Any) -> Iterator[tuple[Any, Any]]:
        """A loop over a sparse vector. Gives each value, and where its row of the matrix meets `column`."""
        builder = self.builder
        with cgutils.for_range(builder, builder.extract_value(values.shape, 0)) as term:
            row = builder.zext(builder.load(self.at(index.data, term.index)), _INDEX)
            value = self.broadcast(builder.load(self.at(values.data, term.index)))
            yield value, self.cell(matrix, row, column)

    def cell(self, matrix: Any, row: Any, column: Any) -> Any:
        return self.at(
            matrix.data, self.builder.mul(row, self.builder.extract_value(matrix.shape, 1)), column
        )

    def _as_vector(self, pointer: Any, vector: int) -> Any:
        return self.builder.bitcast(self.at(pointer, vector * LANES), _VECTOR.as_pointer())


def _intrinsic(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function of a `_Writer` and LLVM's values into one that kernels can call."""

    def decorate(write: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Sequence[Any]) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            result = write(_Writer(context, builder), *arguments)
            return context.get_dummy_value() if result is None else result

        def typed(*_: Any) -> Any:
            return signature, generate

        # Numba reads the number of arguments from the signature, which starts with one of its own too.
        typed.__wrapped__ = write  # type: ignore[attr-defined]
        made = intrinsic(typed)
        # The cache knows a function of `engine.jit` by its name alone, so that must change with this file.
        made.__module__, made.__name__ = "gridfolk.engine.jit", f"{write.__name__}_{_DIGEST}"
        return made

    return decorate


@_intrinsic(types.none(*[_MATRIX] * 4, types.UniTuple(types.int64, 3), types.boolean, types.float32))
def product(out: _Writer, a: Any, b: Any, c: Any, gate: Any, shape: Any, outer: Any, floor: Any) -> None:
    builder, floor = out.builder, out.broadcast(floor)
    height, width, depth = cgutils.unpack_tuple(builder, shape)
    gated = builder.icmp_signed(">", builder.extract_value(gate.shape, 0), _INDEX(0))
    sizes = _WIDE_BLOCKS if out.wide else _NARROW_BLOCKS
    for column, vectors in out.blocks(width, list(sizes), LANES):
        for top, count in out.blocks(height, sizes[vectors]):
            rows = [builder.add(top, _INDEX(row)) for row in range(count)]
            sums = [(row, vector, out.new_sum()) for row in rows for vector in range(vectors)]
            # Two copies of the loop, so that each reads `a` at offsets that LLVM knows.
            with builder.if_else(outer) as branches:
                for branch, is_outer in zip(branches, (True, False), strict=True):
                    with branch:
                        for row, vector, total in sums if is_outer else ():
                            builder.store(out.load(out.cell(c, row, column), vector), total)
                        with cgutils.for_range(builder, depth) as term:
                            for row, vector, total in sums:
                                left = (
                                    out.cell(a, term.index, row) if is_outer else out.cell(a, row, term.index)
                                )
                                right = out.load(out.cell(b, term.index, column), vector)
                                out.add_product(total, out.broadcast(builder.load(left)), right)
            with builder.if_then(gated):
                for row, vector, total in sums:
                    is_open = builder.fcmp_ordered(">", out.load(out.cell(gate, row, column), vector), _ZEROS)
                    builder.store(builder.select(is_open, builder.load(total), _ZEROS), total)
            targets = [out.cell(c, row, column) for row, _, _ in sums]
            for target, (_, vector, total) in zip(targets, sums, strict=True):
                out.store(out.raised(total, floor), target, vector)


@_intrinsic(types.none(_ROW, _INDICES, _MATRIX, _ROW, types.int64, types.float32))
def sparse_product(out: _Writer, values: Any, index: Any, b: Any, c: Any, columns: Any, floor: Any) -> None:
    for column, vectors in out.blocks(columns, (8, 4, 1) if out.wide else (4, 1), LANES):
        sums = [out.new_sum() for _ in range(vectors)]
        with out.terms(values, index, b, column) as (value, row):
            for vector, total in enumerate(sums):
                out.add_product(total, value, out.load(row, vector))
        for vector, total in enumerate(sums):
            out.store(out.raised(total, out.broadcast(floor)), out.at(c.data, column), vector)


@_intrinsic(types.none(_ROW, _INDICES, _ROW, _MATRIX, types.int64))
def sparse_outer(out: _Writer, values: Any, index: Any, b: Any, c: Any, columns: Any) -> None:
    for column, vectors in out.blocks(columns, (8, 4, 1) if out.wide else (4, 1), LANES):
        right = [out.load(out.at(b.data, column), vector) for vector in range(vectors)]
        with out.terms(values, index, c, column) as (value, row):
            for vector in range(vectors):
                out.store(out.fma(value, right[vector], out.load(row, vector)), row, vector)


@_intrinsic(types.float32(_ROW, _ROW, types.int64))
def dot(out: _Writer, a: Any, b: Any, size: Any) -> Any:
    total = out.new_sum()
    for start, _ in out.blocks(size, (1,), LANES):
        out.add_product(total, out.load(out.at(a.data, start), 0), out.load(out.at(b.data, start), 0))
    lanes = out.builder.load(total)
    for half in (8, 4, 2, 1):
        lanes = out.builder.fadd(lanes, out.shuffle(lanes, [lane ^ half for lane in range(LANES)]))
    return out.builder.extract_element(lanes, _LANE(0))


@_intrinsic(types.int64(types.uint64))
def lowest_bit(out: _Writer, bits: Any) -> Any:
    return out.builder.cttz(bits, cgutils.true_bit)


@_intrinsic(types.int64(types.int64[::1], types.int64, types.int64))
def compare_and_swap(out: _Writer, words: Any, expected: Any, new: Any) -> Any:
    """Atomically, of the first word. Gives what it held."""
    return out.builder.extract_value(out.builder.cmpxchg(words.data, expected, new, "seq_cst"), 0)


@_intrinsic(types.none())
def yield_processor(out: _Writer) -> None:
    if os.name == "posix":
        kind = llvm.FunctionType(_LANE, [])
        out.builder.call(cgutils.get_or_insert_function(out.builder.module, kind, "sched_yield"), [])
