"""A number type for kernels: sixteen float32 values, on which the usual operators work side by side.

The compiler's own vectors suit long loops, and a region's cells make short ones. With these, a formula reads as it
does for one value, and its sums stay in registers. LLVM fits them to whatever vectors the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable
from numpy.typing import NDArray

from cropyield_cli.compiled import kernel

WIDTH = 16
Lanes = Any
"""Or a single number, which stands for itself in every lane."""
_INDEX = ir.IntType(32)

vectorised = kernel(allocates=False, fastmath={"reassoc", "contract", "nsz"})  # NaN keeps its meaning
formula = kernel(allocates=False, fastmath={"contract", "nsz"}, no_cpython_wrapper=True, forceinline=True)
"""For a function that only kernels call."""


def aligned_rows(rows: int, length: int) -> NDArray[np.float32]:
    """An empty array that starts on a cache line, so that no vector in it straddles two."""
    values = np.empty(rows * length + WIDTH, np.float32)
    return values[-values.ctypes.data // 4 % WIDTH :][: rows * length].reshape(rows, length)


class _Vector(types.Type):
    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"lanes of {element}")

    def can_convert_from(self, typing: Any, other: types.Type) -> Any:
        return Conversion.safe if isinstance(other, types.Number) and self.element == types.float32 else None


_REALS, _FLAGS = _Vector(types.float32), _Vector(types.boolean)


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.element).get_value_type(), WIDTH))


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


@lower_cast(types.Number, _REALS)
def _from_number(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    return _repeated(builder, context.cast(builder, value, given, types.float32))


def _llvm(builder: Any, name: str, result: Any, *given: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [it.type for it in given])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), given, **options)


def _binary(function: Callable[..., Any], result: _Vector, operand: _Vector, instruction: str, *how: str) -> None:
    type_callable(function)(lambda _: lambda a, b: result(operand, operand) if operand in (a, b) else None)
    lower_builtin(function, operand, operand)(lambda _, builder, __, given: getattr(builder, instruction)(*how, *given))


for _name, _code in {"add": "fadd", "iadd": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _binary(getattr(operator, _name), _REALS, _REALS, _code)
for _name, _sign in {"lt": "<", "gt": ">", "eq": "=="}.items():
    _binary(getattr(operator, _name), _FLAGS, _REALS, "fcmp_ordered", _sign)
for _name in ("and_", "or_"):
    _binary(getattr(operator, _name), _FLAGS, _FLAGS, _name)


def _instruction(define: Callable[..., Any]) -> Any:
    """`define` takes numba's context and the arguments' types, and gives a signature and the maker of its code."""
    return intrinsic(define)


@_instruction
def same(typing: Any, number: Any) -> Any:
    """A number in every lane, as a sum must start."""
    return _REALS(_REALS), lambda context, builder, signature, given: given[0]


@_instruction
def where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    kind = _REALS if condition == _FLAGS else typing.unify_types(chosen, otherwise)
    return kind(condition, kind, kind), lambda context, builder, signature, given: builder.select(*given)


@_instruction
def sqrt(typing: Any, values: Any) -> Any:
    name = f"sqrt.v{WIDTH}f32" if values == _REALS else f"sqrt.f{values.bitwidth}"
    return values(values), lambda context, builder, signature, given: _llvm(builder, name, given[0].type, *given)


def _reduction(name: str, *start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        flags = ("reassoc", "nnan", "nsz")
        return _llvm(builder, f"vector.reduce.{name}.v{WIDTH}f32", ir.FloatType(), *start, *given, fastmath=flags)

    return _instruction(lambda typing, values: (types.float32(_REALS), generate))


total, least, most = _reduction("fadd", ir.FloatType()(0)), _reduction("fmin"), _reduction("fmax")
"""Over the lanes, none of which may be NaN."""


def _leading(builder: Any, count: Any) -> Any:
    """Flags for the first `count` lanes."""
    places = ir.VectorType(_INDEX, WIDTH)(list(range(WIDTH)))
    return builder.icmp_signed("<", places, _repeated(builder, builder.trunc(count, _INDEX)))


def _address(context: Any, builder: Any, signature: Any, given: Any) -> tuple[Any, Any]:
    """From an array, a place and a stop: where that place is in memory, and how many values lie before the stop."""
    array = context.make_array(signature.args[0])(context, builder, given[0])
    return builder.gep(array.data, [given[1]]), builder.sub(given[2], given[1])


def _read(builder: Any, address: Any, count: Any) -> Any:
    """A vector of which no more than `count` values are touched. Some processors are slow with a part of one."""
    vector = ir.VectorType(address.type.pointee, WIDTH)
    address, values = builder.bitcast(address, vector.as_pointer()), cgutils.alloca_once(builder, vector)
    with builder.if_else(builder.icmp_signed(">=", count, count.type(WIDTH)), likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=1), values)
        with part:
            name, flags = f"masked.load.v{WIDTH}{vector.element.intrinsic_name}.p0", _leading(builder, count)
            builder.store(_llvm(builder, name, vector, address, _INDEX(1), flags, vector(None)), values)
    return builder.load(values)


def _as_reals(builder: Any, values: Any, dtype: Any) -> Any:
    real, whole = isinstance(dtype, types.Float), "sitofp" if getattr(dtype, "signed", True) else "uitofp"
    return getattr(builder, "fptrunc" if real else whole)(values, ir.VectorType(ir.FloatType(), WIDTH))


@_instruction
def load(typing: Any, array: Any, at: Any, stop: Any) -> Any:
    """`array.flat[at:stop]` as far as the lanes reach, then zeros. The array is contiguous, of any type of number."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _as_reals(builder, _read(builder, *_address(context, builder, signature, given)), array.dtype)

    return (_REALS(array, types.intp, types.intp), generate) if array.layout == "C" else None


@_instruction
def load_shuffled(typing: Any, array: Any, at: Any, stop: Any, spacing: Any) -> Any:
    """As `load`, where the bytes of a value lie `spacing` apart, the least first. Places are counted in bytes."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        data = context.make_array(array)(context, builder, given[0]).data
        address, count = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [given[1]]), builder.sub(*given[2:0:-1])
        words = (whole := ir.VectorType(ir.IntType(array.dtype.bitwidth), WIDTH))(None)
        for shift in range(0, array.dtype.bitwidth, 8):
            part = builder.zext(_read(builder, address, count), whole)
            words, address = builder.or_(words, builder.shl(part, whole(shift))), builder.gep(address, [given[3]])
        return _as_reals(builder, builder.bitcast(words, ir.VectorType(data.type.pointee, WIDTH)), array.dtype)

    return (_REALS(array, *[types.intp] * 3), generate) if array.layout == "C" else None


@_instruction
def gather(typing: Any, array: Any, places: Any, at: Any, stop: Any) -> Any:
    """`array[places[at:stop]]` as far as the lanes reach, then `array[0]`."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        data = context.make_array(array)(context, builder, given[0]).data
        own = _read(builder, *_address(context, builder, types.void(*signature.args[1:]), given[1:]))
        values = ir.VectorType(data.type.pointee, WIDTH)(None)
        for lane in map(_INDEX, range(WIDTH)):
            value = builder.load(builder.gep(data, [builder.extract_element(own, lane)]), align=1)
            values = builder.insert_element(values, value, lane)
        return _as_reals(builder, values, array.dtype)

    return (_REALS(array, places, types.intp, types.intp), generate) if array.layout == places.layout == "C" else None


@_instruction
def store(typing: Any, array: Any, at: Any, stop: Any, values: Any) -> Any:
    """The inverse of `load`, for float32."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        address, count = _address(context, builder, signature, given)
        address = builder.bitcast(address, given[3].type.as_pointer())
        with builder.if_else(builder.icmp_signed(">=", count, count.type(WIDTH)), likely=True) as (whole, part):
            with whole:
                builder.store(given[3], address, align=1)
            with part:
                flags = _leading(builder, count)
                _llvm(builder, f"masked.store.v{WIDTH}f32.p0", ir.VoidType(), given[3], address, _INDEX(1), flags)
        return context.get_dummy_value()

    is_fit = array.layout == "C" and array.dtype == types.float32
    return (types.void(array, types.intp, types.intp, _REALS), generate) if is_fit else None


@_instruction
def prefetch(typing: Any, array: Any, byte: Any) -> Any:
    """Has a byte of the array brought into the cache, without waiting for it. One beyond the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        data = builder.bitcast(context.make_array(array)(context, builder, given[0]).data, cgutils.voidptr_t)
        _llvm(builder, "prefetch.p0", ir.VoidType(), builder.gep(data, [given[1]]), *map(_INDEX, (0, 2, 1)))
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


@_instruction
def itemsize(typing: Any, array: Any) -> Any:
    """Unlike the array's attribute, this is known to the compiler."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, array.dtype.bitwidth // 8)
