"""What the host learns when it asks about the device. It chooses its launch by that, for the code that was built."""

from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cfamily.records import Call, Declared
from lanewise.frontends.cfamily.values.operands import Operand, Special, Value, fixed, integer
from lanewise.frontends.hip.architectures import Architecture
from lanewise.ir.build import ZERO
from lanewise.ir.types import U64

PROPERTIES = Special("hipDeviceProp_t")
NOT_FOUND = integer((1 << U64.bits) - 1, U64)  # `std::string::npos`.
_NAME = Special("the architecture's name")


def property_of(operand: Operand, name: str, architecture: Architecture) -> Value | None:
    return integer(architecture.wave) if operand.type == PROPERTIES and name == "warpSize" else None


def name_variable(lo: Lowering, declared: Declared) -> Value | None:
    """`std::string name(properties.gcnArchName)`."""
    tokens = lo.document.tokens(declared.initializer) if lo.is_host and declared.initializer else []
    is_name = [each for each in tokens if each not in "(){}"][1:] in ([".", "gcnArchName"], ["->", "gcnArchName"])
    return fixed(ZERO, _NAME) if is_name and "string" in getattr(declared.type, "name", "") else None


def find_in_name(lo: Lowering, call: Call, architecture: Architecture) -> Value | None:
    if call.receiver is None or call.receiver.type != _NAME or call.name != "find" or len(call.nodes) != 1:
        return None
    if not (wanted := lo.word(call.nodes[0])).startswith('"gfx'):
        return None
    return integer(0, U64) if architecture.name.startswith(wanted.strip('"')) else NOT_FOUND
