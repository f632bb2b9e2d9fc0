"""The few things that a kernel needs and Python cannot say."""

from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.extending import intrinsic


@intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """The condition, with a hint to keep registers and straight code for the case that it is false."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flag = arguments[0].type
        ir_type = llvm.FunctionType(flag, [flag, flag])
        return builder.call(builder.module.declare_intrinsic("llvm.expect", [flag], ir_type), [arguments[0], flag(0)])

    return types.boolean(types.boolean), emit


@intrinsic
def keep_loops_rolled(_: Any) -> Any:
    """Unrolling only slows a loop over a few choices, and takes time to compile."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def keep_out_of_line(_: Any) -> Any:
    """For a large function that seldom runs: its callers are quicker without a copy of it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        for attribute in ("noinline", "optsize"):
            builder.function.attributes.add(attribute)
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def opaque(_: Any, index: Any) -> Any:
    """The same index, hidden from the optimiser so that it does not unroll the loop around it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = arguments[0].type
        nothing = llvm.InlineAsm(llvm.FunctionType(word, [word]), "", "=r,0")
        return builder.call(nothing, arguments, attrs=("readnone", "nounwind"))

    return types.int64(types.int64), emit


@intrinsic
def call_out(_: Any, address: Any, task: Any, request: Any, node: Any, state: Any) -> Any:
    """Call the C function at this address, which takes four integers and returns a float."""
    signature = types.float64(*[types.int64] * 5)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = llvm.FunctionType(llvm.DoubleType(), [each.type for each in arguments[1:]])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return signature, emit


@intrinsic
def call_on_arrays(_: Any, address: Any, first: Any, second: Any, third: Any, number: Any) -> Any:
    """Call the C function at this address, which takes three arrays' addresses and an integer, and returns one."""
    signature = types.int64(types.int64, first, second, third, types.int64)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip(signature.args[1:4], arguments[1:4], strict=True)
        given = [*(context.make_array(kind)(context, builder, array).data for kind, array in arrays), arguments[4]]
        kind = llvm.FunctionType(arguments[4].type, [each.type for each in given])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), given)

    return signature, emit
