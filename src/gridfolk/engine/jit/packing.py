"""A second way into a kernel, which takes its arguments as 64-bit words, so that machine code can call it.

A number is one word, a tuple the words of its members, and an array its address, shape and strides.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir as llvm
from numba.core import cgutils
from numba.extending import intrinsic

types: Any = numba.types
_ROWS, _WORDS = types.Array(types.uint32, 1, "C"), types.Array(types.int64, 1, "C")
_SUFFIX = "_packed"


def pack(value: Any) -> list[int]:
    if isinstance(value, np.ndarray):
        return [value.ctypes.data, *value.shape, *value.strides]
    if isinstance(value, tuple):
        return [word for member in value for word in pack(member)]
    number = np.float64(value) if isinstance(value, float | np.floating) else np.uint64(int(value) % 2**64)
    return [int(number.view(np.int64))]


def entry_address(function: Any, arguments: tuple[Any, ...]) -> int:
    """Where `call_packed` enters the kernel for these arguments' types, or 0 if it cannot."""
    signature = tuple(map(numba.typeof, arguments))
    function.compile(signature)
    compiled = function.overloads[signature]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name + _SUFFIX))


def add_entry(lower: Any) -> None:
    """Give a kernel that is being lowered its second way in, if it is a pass."""
    context, (kinds, result) = lower.context, (lower.fndesc.argtypes, lower.fndesc.restype)
    if kinds[:1] != (_ROWS,) or result != types.none or not _can_pack(kinds):
        return
    convention = context.call_conv
    shape = convention.get_function_type(types.none, (_ROWS, _WORDS))
    entry = llvm.Function(lower.module, shape, lower.function.name + _SUFFIX)
    builder = llvm.IRBuilder(entry.append_basic_block())
    rows, words = convention.decode_arguments(builder, (_ROWS, _WORDS), entry)
    data = context.make_array(_WORDS)(context, builder, words).data
    read = (builder.load(cgutils.gep(builder, data, index)) for index in range(2**31))
    arguments = [rows, *(_unpack(context, builder, kind, read) for kind in kinds[1:])]
    status, _ = convention.call_function(
        builder, lower.function, result, kinds, arguments, attrs=("noinline",)
    )
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    convention.return_native_none(builder)


def _can_pack(kinds: Sequence[Any]) -> bool:
    plain = types.Array | types.Integer | types.Float | types.Boolean
    return all(
        _can_pack(kind) if isinstance(kind, types.BaseTuple) else isinstance(kind, plain) for kind in kinds
    )


def _unpack(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(
            builder, kind, [_unpack(context, builder, member, words) for member in kind]
        )
    if isinstance(kind, types.Float):
        return context.cast(builder, builder.bitcast(next(words), llvm.DoubleType()), types.float64, kind)
    if not isinstance(kind, types.Array):
        return context.cast(builder, next(words), types.int64, kind)
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape, strides = ([next(words) for _ in range(kind.ndim)] for _ in range(2))
    itemsize = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
    return array._getvalue()


@intrinsic
def call_packed(typing: Any, address: Any, rows: Any, words: Any) -> Any:
    """In a kernel: call the one at `entry_address`, with rows and then the arguments that `words` hold."""

    def generate(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        convention, kinds = context.call_conv, signature.args[1:]
        entry = builder.inttoptr(values[0], convention.get_function_type(types.none, kinds).as_pointer())
        status, nothing = convention.call_function(builder, entry, types.none, kinds, values[1:])
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return nothing

    return types.none(types.int64, _ROWS, _WORDS), generate
