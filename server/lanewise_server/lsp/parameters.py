"""A message's parameters as lsprotocol's objects, or the reason why they are invalid."""

from enum import Enum, EnumType
from typing import Any

from cattrs import Converter, transform_error
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcInvalidParams

STATUS, LAYOUT = "lanewise/status", "lanewise/layout"
# Our own requests, each with a type of the protocol's that has its parameters.
OWN_REQUESTS = {STATUS: types.DocumentSymbolParams, LAYOUT: types.TextDocumentPositionParams}
_PARAMETERS: dict[str, Any] = {method: listed[2] for method, listed in types.METHOD_TO_TYPES.items()} | OWN_REQUESTS
_ENUMERATIONS = [each for each in vars(types).values() if isinstance(each, EnumType)]


def is_request(method: str) -> bool:
    return method in OWN_REQUESTS or (method in types.METHOD_TO_TYPES and types.METHOD_TO_TYPES[method][1] is not None)


def read_parameters(method: str, params: object) -> Any:
    """Raises `JsonRpcInvalidParams`."""
    wanted = _PARAMETERS.get(method)
    if wanted is None:
        return None
    # A slip in a capability that we never read, or in a notification, should not cost the user the whole session.
    converter = _strict if is_request(method) and method != types.INITIALIZE else _lenient
    try:
        return converter.structure(params, wanted)
    except Exception as error:
        raise JsonRpcInvalidParams("; ".join(transform_error(error, "params"))) from error


def as_json(value: object) -> Any:
    return _strict.unstructure(value)


def _converter(*exact_types: type[Any]) -> Converter:
    """cattrs would take `"3"` and `3.5` for the integer 3, and `null` for the string "None"."""
    converter = converters.get_converter()
    for wanted in exact_types:
        converter.register_structure_hook(wanted, _exact)
    for wanted in _ENUMERATIONS:
        converter.register_structure_hook(wanted, _enumerated)
        converter.register_unstructure_hook(wanted, lambda member: getattr(member, "value", member))
    return converter


def _exact(value: object, wanted: type) -> object:
    if type(value) is not wanted:
        raise TypeError(f"not of type {wanted.__name__}")
    return value


def _enumerated(value: object, wanted: type[Enum]) -> object:
    """The protocol asks that a value from a later version of it be kept, and not be a failure."""
    known = {member.value: member for member in wanted}
    return known.get(value) or _exact(value, type(next(iter(known))))


_lenient, _strict = _converter(), _converter(int, str, bool)
