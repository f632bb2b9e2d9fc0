"""Passing an object to a kernel by address, as C passes a struct.

A kernel sees the object's arrays and numbers as read-only attributes, and its class's flags as constants, and can
call its methods. It costs one pointer however many arrays it holds, which keeps both calls and compiling quick.
"""

import functools
import hashlib
import inspect
import operator
from collections.abc import Mapping
from typing import Any, ClassVar

import numba
import numpy as np
from llvmlite import ir as llvm
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    overload,
    overload_method,
    register_model,
    unbox,
)

from hierarq.jit.kernels import INLINE

Layout = tuple[tuple[str, int, Any], ...]  # each field's name, offset in words, and type
_WORD = llvm.IntType(64)


class Struct:
    """An object's address for kernels. It keeps the object's arrays alive.

    The fields are those of a NamedTuple, or what the object's `compiled_fields()` returns. A field is a number,
    an array, one record of an array, or another such object.
    """

    def __init__(self, source: Any) -> None:
        words: list[int] = []
        self._arrays: list[Any] = []
        self._numba_type_ = self._pack(source, words)
        self._words = np.array(words, np.int64)
        self.address = self._words.ctypes.data

    def _pack(self, value: Any, words: list[int]) -> Any:
        """Append the value's words, and return its type."""
        if isinstance(value, np.void):
            self._arrays.append(value)
            words.append(np.frombuffer(value, np.uint8).ctypes.data)
            return _array_type(value.dtype, 0)
        if isinstance(value, np.ndarray):
            if not value.flags.c_contiguous:
                raise ValueError("a kernel's array must be contiguous.")
            self._arrays.append(value)
            words += [value.ctypes.data, *value.shape]
            return _array_type(value.dtype, value.ndim)
        if isinstance(value, float):
            words.append(int(np.float64(value).view(np.int64)))
            return types.float64
        if isinstance(value, int):
            words.append(value)
            return types.boolean if isinstance(value, bool) else types.int64
        fields: Mapping[str, Any] = value._asdict() if isinstance(value, tuple) else value.compiled_fields()  # type: ignore[attr-defined]
        first = len(words)
        layout = tuple((name, len(words) - first, self._pack(field, words)) for name, field in fields.items())
        kind: Any = type(value)
        return _struct_type(kind, layout)


class StructType(types.Type):
    """Each class has a subclass of this, which has its methods."""

    kind: ClassVar[Any]

    def __init__(self, layout: Layout) -> None:
        self.layout, self.fields = layout, {name: (offset, field) for name, offset, field in layout}
        super().__init__(f"{self.kind.__name__}_{hashlib.sha256(repr(layout).encode()).hexdigest()[:12]}")

    def __reduce__(self) -> tuple[Any, ...]:
        return _struct_type, (self.kind, self.layout)


@functools.cache
def _array_type(dtype: np.dtype[Any], axes: int) -> Any:
    element = numba.from_dtype(dtype)
    return types.Array(element, axes, "C") if axes else element


@functools.cache
def _struct_type(kind: type, layout: Layout) -> StructType:
    return _type_class(kind)(layout)


@functools.cache
def _type_class(kind: type) -> Any:
    type_class = type(kind.__name__, (StructType,), {"kind": kind})
    register_model(type_class)(models.OpaqueModel)
    for name in dir(kind):
        if inspect.isfunction(method := inspect.getattr_static(kind, name)) and not name.startswith("__"):
            overload_method(type_class, name, jit_options=INLINE, strict=False)(_giving(method))
    return type_class


def _giving(method: Any) -> Any:
    """What Numba asks for a method's implementation. It must have the same parameters."""
    return functools.wraps(method)(lambda *_, **__: method)


@overload(operator.getitem, jit_options=INLINE, strict=False)
def _getitem(self: Any, index: Any) -> Any:
    return self.kind.__getitem__ if isinstance(self, StructType) else None


@unbox(StructType)
def _unbox(kind: StructType, struct: Any, context: Any) -> Any:
    address = context.pyapi.object_getattr_string(struct, "address")
    pointer = context.pyapi.long_as_voidptr(address)
    context.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:
        if name in struct.fields:
            return struct.fields[name][1]
        return types.boolean if isinstance(getattr(struct.kind, name, None), bool) else None


@lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    if name not in struct.fields:
        return context.get_constant(types.boolean, getattr(struct.kind, name))
    offset, field = struct.fields[name]
    words = builder.bitcast(pointer, _WORD.as_pointer())

    def load(place: int, kind: Any) -> Any:
        value = builder.load(builder.bitcast(builder.gep(words, [_WORD(offset + place)]), kind.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so it need not be read again
        return value

    if isinstance(field, StructType):
        return builder.bitcast(builder.gep(words, [_WORD(offset)]), pointer.type)
    if field == types.boolean:
        return builder.icmp_unsigned("!=", load(0, _WORD), _WORD(0))
    if not isinstance(field, types.Array):
        return load(0, context.get_value_type(field))
    element = context.get_data_type(field.dtype)
    shape = [load(1 + axis, _WORD) for axis in range(field.ndim)]
    strides = [_WORD(context.get_abi_sizeof(element))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(field)(context, builder)
    data = load(0, element.as_pointer())
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()
