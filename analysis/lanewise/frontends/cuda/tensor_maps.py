"""Tensor maps, from the host's call of the encoder to the kernel that is given them.

On the host a map holds a symbol of its own, by which a launch finds what was encoded. In a kernel it points to the
buffer of its tensor.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping

from msgspec.structs import replace

from lanewise.frontends.cfamily.library.intrinsics import value_at
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call
from lanewise.frontends.cfamily.scopes import Foreign
from lanewise.frontends.cfamily.syntax import words
from lanewise.frontends.cfamily.values import conversions, places, pointers, storage
from lanewise.frontends.cfamily.values.operands import Local, Memory, Value, opaque
from lanewise.frontends.instancing import symbolic
from lanewise.frontends.instancing.launch import Encoded
from lanewise.ir import build, types
from lanewise.ir.launch import Encoding, dense
from lanewise.ir.nodes import Argument, Binary, Const, Expr, Opaque, Operation, Region
from lanewise.ir.sites import Site
from lanewise.ir.types import S32, S64, U32, U64, VOID, Array, Field, Pointer, Record, Scalar, Type
from lanewise.ir.walk import walk

NAME, ENCODER = "CUtensorMap", "cuTensorMapEncodeTiled"
TENSOR_MAP = Record(NAME, (Field("", Pointer(VOID), 0),), 128, 64)
COPIERS = frozenset(words("cudaMemcpy cudaMemcpyAsync cuMemcpyHtoD cuMemcpyHtoDAsync"))
MAX_RANK = 5
_ELEMENTS: dict[str, Scalar] = {
    "UINT8": types.U8,
    "UINT16": types.U16,
    "UINT32": U32,
    "INT32": S32,
    "UINT64": U64,
    "INT64": S64,
    "FLOAT16": types.F16,
    "FLOAT32": types.F32,
    "FLOAT64": types.F64,
    "BFLOAT16": types.BF16,
    "FLOAT32_FTZ": types.F32,
    "TFLOAT32": types.F32,
    "TFLOAT32_FTZ": types.F32,
}
_ENUMERATIONS = {
    "DATA_TYPE": list(_ELEMENTS),
    "INTERLEAVE": words("NONE 16B 32B"),
    "SWIZZLE": words("NONE 32B 64B 128B 128B_ATOM_32B 128B_ATOM_32B_FLIP_8B 128B_ATOM_64B"),
    "L2_PROMOTION": words("NONE L2_64B L2_128B L2_256B"),
    "FLOAT_OOB_FILL": words("NONE NAN_REQUEST_ZERO_FMA"),
}
CONSTANTS = {
    f"CU_TENSOR_MAP_{kind}_{name}": number for kind, names in _ENUMERATIONS.items() for number, name in enumerate(names)
}
_SPANS = (0, 32, 64, 128)
_ENCODER_ARGUMENTS = 12


class Encode:
    """The subject of an `Operation` whose operands are the map's symbol, then the encoder's arguments as lists."""


class Upload:
    """Likewise, with a pointer to the device's memory and the symbol of the map that is copied there."""


def built_in_type(name: Foreign) -> Type | None:
    if name.name in (NAME, f"{NAME}_st"):
        return TENSOR_MAP
    return S32 if name.name.startswith(NAME) else {"cuuint32_t": U32, "cuuint64_t": U64}.get(name.name)


def is_map(type: Type) -> bool:
    """Or a pointer to one."""
    return (type.target if isinstance(type, Pointer) else type) is TENSOR_MAP


def host_call(lo: Lowering, call: Call) -> Value | None:
    """Of a function that we cannot see. The encoder is often reached through a pointer, so its arguments tell it."""
    given = [each.type for each in call.arguments]
    if len(given) == _ENCODER_ARGUMENTS and isinstance(given[0], Pointer) and is_map(given[0]):
        _encode(lo, call)
    elif call.name in COPIERS and len(given) > 2 and isinstance(given[1], Pointer) and is_map(given[1]):
        map = places.load(lo, pointers.dereference(lo, value_at(lo, call, 1)), call.site)
        lo.operation(call.site, Upload(), value_at(lo, call, 0).expr, build.extract(map.expr, Const(0)))
    else:
        return None
    return opaque(S32, "an error code", varying=True)


def _encode(lo: Lowering, call: Call) -> None:
    symbol = storage.snapshot(lo, Opaque((), "a tensor map", varying=True), U64)
    options = build.make([value_at(lo, call, at, S32).expr for at in (1, 2, 8, 9, 11)])
    lists = [build.make(list(_items(lo, value_at(lo, call, at), call.site))) for at in range(4, 8)]
    lo.operation(call.site, Encode(), symbol, value_at(lo, call, 3).expr, options, *lists)
    places.store(
        lo, pointers.dereference(lo, value_at(lo, call, 0)), Value(build.make([symbol]), TENSOR_MAP), call.site
    )


def _items(lo: Lowering, pointer: Value, site: Site) -> Iterator[Expr]:
    """As many as the highest rank has. Those past the array's end are unknown."""
    pointer = pointers.decay(lo, pointer, pointer.type) if isinstance(pointer.type, Array) else pointer
    for number in range(MAX_RANK):
        place = pointer.target
        if (
            isinstance(place, Local)
            and place.path
            and isinstance(storage.type_at(place.variable.type, place.path[:-1]), Array)
        ):
            place = replace(place, path=(*place.path[:-1], build.binary("+", S64, place.path[-1], Const(number))))
        elif number or place is None:
            yield Opaque((), "")
            continue
        yield conversions.convert(lo, places.load(lo, place, site), S64, site).expr


def note(encoded: dict[str, Encoded], operation: Operation, operands: list[Expr]) -> None:
    """As the host's evaluation reaches an operation."""
    symbol = symbolic.symbol_of(operands[0]) if operands else None
    if symbol and isinstance(operation.subject, Encode):
        options, *lists = (
            [build.extract(each, Const(at), pure=True) for at in range(MAX_RANK)] for each in operands[2:]
        )
        encoded[symbol] = Encoded(operation.site, operands[1], options, lists)
    elif symbol and isinstance(operation.subject, Upload) and (source := symbolic.symbol_of(operands[1])) in encoded:
        encoded[symbol] = encoded[source or ""]


def open_symbols(encoded: Iterable[Encoded], grid: Expr, taken: Iterable[str]) -> dict[str, Expr]:
    """The host's own sizes, as arguments that the kernel does not have. `taken`: the names of those that it has."""
    sizes = [size for each in encoded for size in each.lists[0]]
    found, names = dict[str, Expr](), set(taken)
    for symbol in (each for each in walk([*sizes, grid] if sizes else []) if isinstance(each, Argument)):
        name = symbol.name.partition("#")[0] or "size"
        while name in names:
            name += "'"
        if symbol.name not in found:
            names.add(name)
            found[symbol.name] = Argument(name, symbol.type)
    return found


def as_place(lo: Lowering, parameter: Value) -> Memory | None:
    """A map that is passed by value lies where it points, so that its address is a constant too."""
    region = _region(lo, build.extract(parameter.expr, Const(0), pure=True)) if parameter.type is TENSOR_MAP else None
    return places.whole(region, TENSOR_MAP) if region else None


def bind(lo: Lowering, pointer: Expr, encoded: Encoded, restated: Callable[[Expr], Expr | None]) -> None:
    """To the buffer that a kernel's parameter stands for."""
    if (region := _region(lo, pointer)) and (found := _encoding(encoded, region, restated)):
        lo.launch.maps[region] = found
        found.attach(region)


def _region(lo: Lowering, pointer: Expr) -> Region | None:
    return lo.memory.find(address) if isinstance(address := symbolic.constant(pointer), int) else None


def _encoding(encoded: Encoded, region: Region, restated: Callable[[Expr], Expr | None]) -> Encoding | None:
    """None: it is not a tiled map whose box we know. Sizes that we lack stay open, and such strides are dense."""
    numbers = [symbolic.constant(restated(each) or each) for each in encoded.options]
    kind, rank, interleave, swizzle, fill = (each if isinstance(each, int) else -1 for each in numbers)
    if not 0 <= kind < len(_ELEMENTS) or rank < 0 or interleave or not 0 <= swizzle < len(_SPANS) or fill < 0:
        return None
    element = list(_ELEMENTS.values())[kind]
    given, pitches, box, steps = ([restated(each) for each in items[:rank]] for items in encoded.lists)
    if None in box or None in steps:
        return None
    sizes, strides = dense(region, element, given, pitches)
    sizes += (Const(1),) * min(rank - len(sizes), 1)  # So that the rank is refused.
    return Encoding(
        site=encoded.site, element=element, sizes=sizes, strides=strides,
        box=tuple(filter(None, box)), steps=tuple(filter(None, steps)), swizzle=_SPANS[swizzle],
        fills_nan=bool(fill), start=_start(encoded.address),
    )  # fmt: skip


def _start(address: Expr) -> int:
    """Where it is so many bytes into an allocation."""
    address = symbolic.bare(address)
    is_moved = isinstance(address, Binary) and address.operator == "+" and symbolic.symbol_of(address.left)
    offset = symbolic.constant(address.right) if isinstance(address, Binary) and is_moved else 0
    return offset if isinstance(offset, int) else 0


def passed(encoded: Mapping[str, Encoded], symbols: Iterable[str]) -> dict[str, Encoded]:
    return {symbol: encoded[symbol] for symbol in symbols if symbol in encoded}
