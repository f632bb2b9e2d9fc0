"""A Numba pipeline for inner loops: no computed index is negative, and no loop is unrolled.

Python's wrap-around costs four instructions an index, and unrolling only slows loops over a few choices.
"""

from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import compiler, compiler_machinery, ir, typed_passes
from numba.extending import intrinsic


@intrinsic
def rarely(_: Any, condition: Any) -> Any:
    """The condition, with a hint to keep registers and straight code for the case that it is false."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flag = arguments[0].type
        ir_type = llvm.FunctionType(flag, [flag, flag])
        return builder.call(builder.module.declare_intrinsic("llvm.expect", [flag], ir_type), [arguments[0], flag(0)])

    return types.boolean(types.boolean), emit


def _unsigned(index: Any) -> Any:
    if isinstance(index, types.Integer):
        return types.uintp
    if isinstance(index, types.BaseTuple) and all(isinstance(each, types.Integer) for each in index):
        return types.UniTuple(types.uintp, len(index))
    return index


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(compiler_machinery.FunctionPass):
    _name = "hierarq_unsigned_indices"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for call, signature in list(state.calltypes.items()):
            indexes = isinstance(call, ir.SetItem) or getattr(call, "op", None) == "getitem"
            if indexes and signature and isinstance(signature.args[0], types.Array):
                array, index, *value = signature.args
                del state.calltypes[call]
                state.calltypes[call] = signature.replace(args=(array, _unsigned(index), *value))
        return True


class _CompactLowerer(typed_passes.lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _CompactLowering(typed_passes.BaseNativeLowering):
    _name = "hierarq_compact_lowering"
    lowering_class = _CompactLowerer


class LeanCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(_UnsignedIndices, typed_passes.NopythonRewrites)
        usual = typed_passes.NativeLowering
        pipeline.passes = [(_CompactLowering if step is usual else step, name) for step, name in pipeline.passes]
        pipeline.finalize()
        return [pipeline]


@intrinsic
def call_out(_: Any, address: Any, request: Any, node: Any, state: Any, first: Any, second: Any) -> Any:
    """Call the C function at this address, which takes three integers and two floats and returns a float."""
    signature = types.float64(types.int64, types.int64, types.int64, types.int64, types.float64, types.float64)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = llvm.FunctionType(llvm.DoubleType(), [each.type for each in arguments[1:]])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return signature, emit
