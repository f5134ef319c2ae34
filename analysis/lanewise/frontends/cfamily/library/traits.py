"""The types and the type traits of C++'s standard library."""

from collections.abc import Container, Iterable
from functools import lru_cache

from lanewise.frontends.cfamily.scopes import CONVERSION, Class, Foreign, TemplateArgument
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Reference, Special, Value, ValueArray, integer
from lanewise.ir import types
from lanewise.ir.build import known
from lanewise.ir.layout import array_of, lay_out
from lanewise.ir.types import U64, VOID, Record, Scalar, Type, Vector

MAX_SEQUENCE = 1024


class IntegralConstant(Scalar, frozen=True):
    """`std::integral_constant`, which serves as the integer that it names."""

    number: int


FLAGS = {
    name: IntegralConstant(f"integral_constant<{number}>", "int", 32, number)
    for number, name in enumerate(("false_type", "true_type"))
}


def type_named(name: Foreign) -> Type | None:
    if name.name in FLAGS:
        return FLAGS[name.name]
    if name.name == "type" and isinstance(name.owner, Foreign):
        return _trait(name.owner.name, name.owner.arguments or ())
    return _trait(name.name.removesuffix("_t"), name.arguments) if name.arguments else None


def arguments_of(type: Type) -> tuple[TemplateArgument, ...]:
    """Those that it was written with."""
    if isinstance(type, IntegralConstant):
        return types.S32, integer(type.number)
    if isinstance(type, ValueArray):
        return type.element, integer(type.count or 0)
    written = getattr(type, "arguments", None) or ()
    elements = [item for item in written if isinstance(item, Scalar)] if isinstance(type, Special) else []
    return *elements, *[integer(item, *elements) for item in written if isinstance(item, int)]


def _sequence(first: TemplateArgument, numbers: Iterable[object]) -> Special:
    return Special("integer_sequence", arguments=(first if isinstance(first, Scalar) else U64, *numbers))


def _trait(name: str, arguments: tuple[TemplateArgument, ...]) -> Type | None:
    match name, arguments:
        case "conditional", (Value() as test, first, second) if known(test) is not None:
            chosen = first if known(test) else second
        case "enable_if", (Value() as test, *_) if known(test) == 0:
            raise Unreadable("an `enable_if` whose condition is false")
        case "enable_if", (_, *rest):
            chosen = rest[0] if rest else VOID
        case "remove_reference" | "remove_cvref" | "decay", (Reference() as reference,):
            return reference.target
        case "remove_cv" | "remove_const" | "remove_reference" | "remove_cvref" | "decay", (chosen,):
            pass
        case "remove_volatile" | "remove_addrspace", (chosen,):
            pass
        case "make_signed" | "make_unsigned", (Scalar(kind="int" | "uint", bits=bits),):
            return Scalar(f"s{bits}", "int", bits) if name == "make_signed" else Scalar(f"u{bits}", "uint", bits)
        case "void", _:
            return VOID
        case "add_pointer", (target,) if isinstance(target, Type):
            return types.Pointer(target)
        case "remove_pointer", (types.Pointer() as pointer,):
            return pointer.target
        case "array", (element, Value() as count) if isinstance(element, Type):
            return ValueArray(element, known(count), array_of(element, 1).stride)
        case "pair", (first, second) if isinstance(first, Type) and isinstance(second, Type):
            return pair(first, second)
        case "integral_constant" | "bool_constant", (*_, Value() as value) if (number := known(value)) is not None:
            return IntegralConstant(f"integral_constant<{number}>", "int", 32, number)
        case "make_index_sequence" | "make_integer_sequence", (*_, Value() as count):
            length = known(count)
            return _sequence(arguments[0], range(length or 0)) if length in range(MAX_SEQUENCE + 1) else None
        case "index_sequence" | "integer_sequence", _:
            numbers = [known(each) for each in arguments if isinstance(each, Value)]
            return None if None in numbers else _sequence(next(iter(arguments), U64), numbers)
        case _:
            return None
    return chosen if isinstance(chosen, Type) else None


@lru_cache(maxsize=256)
def pair(first: Type, second: Type) -> Record:
    return Record("pair", *lay_out([("first", first, 1), ("second", second, 1)]))


def value_named(name: Foreign, floats: Container[Type] = (types.F32, types.F64)) -> int | None:
    """`std::is_same_v<A, B>`, `std::is_integral<T>::value`. `floats` are those that are not classes."""
    owner = type_named(name.owner) if isinstance(name.owner, Foreign) else name.owner
    if name.name == "value" and isinstance(owner, IntegralConstant):
        return owner.number
    trait = name.owner if name.name == "value" and isinstance(name.owner, Foreign) else name
    arguments = trait.arguments or ()
    if not arguments or any(type(argument) is types.Unknown and argument is not VOID for argument in arguments):
        return None
    kind = arguments[0].kind if isinstance(arguments[0], Scalar) else None
    answers = {
        "is_same": arguments[0] == arguments[-1],
        "is_integral": kind in ("int", "uint", "bool"),
        "is_floating_point": arguments[0] in floats,
        "is_arithmetic": kind in ("int", "uint", "bool") or arguments[0] in floats,
        "is_signed": kind in ("int", "float"),
        "is_unsigned": kind in ("uint", "bool"),
        "is_convertible": _converts(arguments[0], arguments[-1]),
        "is_pointer": isinstance(arguments[0], types.Pointer),
    }
    answer = answers.get(trait.name.removesuffix("_v"))
    return None if answer is None else int(answer)


def _converts(source: TemplateArgument, target: TemplateArgument) -> bool | None:
    """None: we cannot tell."""
    if source == target or (isinstance(source, Scalar) and isinstance(target, Scalar | Vector)):
        return True
    if isinstance(source, Class) and isinstance(target, Scalar):
        return source.scope.own(CONVERSION) is not None
    return False if isinstance(source, Vector) and isinstance(target, Scalar) else None
