"""What the checks of one instruction are written with."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from lanewise.findings import Severity
from lanewise.frontends.spirv.declarations import MATRIX_TYPES, USES, Declarations, Number
from lanewise.frontends.spirv.grammar import Op, enumerant_name
from lanewise.frontends.spirv.module import NAME, TYPE, Id, Instruction
from lanewise.ir.types import BF16, E4M3, E5M2, Scalar, Type, Use, Vector


class Fault(Struct, frozen=True):
    instruction: Instruction
    place: int
    message: str
    severity: Severity = Severity.ERROR
    other: Instruction | None = None  # A declaration that explains it.


class Kind(Struct, frozen=True):
    """A class of types, with its name in messages."""

    name: str
    accepts: Callable[[Instruction, Type], bool]


def scalars(name: str, kinds: str, *bits: int) -> Kind:
    def accepts(_: Instruction, type: Type) -> bool:
        return isinstance(type, Scalar) and type.kind in kinds.split() and (not bits or type.bits in bits)

    return Kind(name, accepts)


def declared_by(name: str, *opcodes: int) -> Kind:
    return Kind(name, lambda declaration, _: declaration.opcode in opcodes)


def either(name: str, *kinds: Kind) -> Kind:
    return Kind(name, lambda declaration, type: any(kind.accepts(declaration, type) for kind in kinds))


# Floats that can be converted and multiplied as KHR matrices, but have no arithmetic of their own.
STORAGE_FLOATS = (BF16, E4M3, E5M2)

BOOLEAN = scalars("a Boolean", "bool")
INTEGER = scalars("an integer scalar", "int uint")
INT32 = scalars("a 32-bit integer", "int uint", 32)
UINT32 = scalars("an unsigned 32-bit integer", "uint", 32)
OFFSET = scalars("a 32- or 64-bit integer", "int uint", 32, 64)
NUMBER = scalars("an integer or floating-point scalar", "int uint float")
NUMBERS = Kind(
    "a scalar or vector of numbers",
    lambda declaration, type: NUMBER.accepts(declaration, type.element if isinstance(type, Vector) else type),
)
KHR_MATRIX = declared_by("a KHR cooperative matrix", Op.TypeCooperativeMatrixKHR)
NV_MATRIX = declared_by("an NV cooperative matrix", Op.TypeCooperativeMatrixNV)
VECTOR = declared_by("a cooperative vector", Op.TypeVectorIdEXT)
ARRAY = declared_by("an array", Op.TypeArray)
TENSOR_LAYOUT = declared_by("a tensor layout", Op.TypeTensorLayoutNV)
TENSOR_VIEW = declared_by("a tensor view", Op.TypeTensorViewNV)


class MatrixType(Struct, frozen=True):
    """The type of an operand. None stands for what is not known."""

    place: int
    declaration: Instruction
    component: Id
    scope: Number | None
    rows: Number | None
    columns: Number | None
    use: Number | None

    @property
    def known_use(self) -> Use | None:
        return USES.get(self.use.value) if self.use else None


class Check:
    """Places are those of `Instruction.at`."""

    def __init__(self, declarations: Declarations, instruction: Instruction, faults: list[Fault]) -> None:
        self.declarations = declarations
        self.module = declarations.module
        self.instruction = instruction
        self.operands = instruction.operands
        self._faults = faults

    def fail(self, place: int, message: str, *basis: Number | None, other: Instruction | None = None) -> None:
        """`basis` holds the values that it rests on. A fault that the host can specialize away is a warning."""
        defaults = sorted({name for number in basis if number for name in number.defaults})
        if defaults:
            names = ", ".join(f"`{name}`" for name in defaults)
            message += f", with the default of specialization constant{'s' * (len(defaults) > 1)} {names}"
        severity = Severity.WARNING if defaults else Severity.ERROR
        self._faults.append(Fault(self.instruction, place, message, severity, other))

    @property
    def name(self) -> str:
        """The instruction, as it is spelled here."""
        return f"`{self.module.span(self.instruction, NAME).text}`"

    def label(self, place: int) -> str:
        if place == TYPE:
            return "Result Type"
        role = self.instruction.role(place)
        if role.kind == "IdScope" and self.instruction.opcode in MATRIX_TYPES:
            return "Scope"  # The grammar calls it Execution.
        return f"operand `{self.operands[place]}`" if role.quantifier == "*" else role.label

    def has(self, capability: int) -> bool:
        return capability in self.module.capabilities

    def type_id(self, place: int) -> Id:
        return self.instruction.type if place == TYPE else self.module[self.operands[place]].type

    def type(self, place: int) -> Instruction:
        return self.module[self.type_id(place)]

    def describe(self, type: Id) -> str:
        return self.declarations.describe(type) if type else "not a value"

    def is_a(self, type: Id, kind: Kind) -> bool:
        return kind.accepts(self.module[type], self.declarations.type(type))

    def expect(self, place: int, kind: Kind) -> bool:
        """The operand, if it is there, has a type of this kind."""
        return place < len(self.operands) and self.expect_type(place, self.type_id(place), kind)

    def expect_type(self, place: int, type: Id, kind: Kind, subject: str = "") -> bool:
        accepted = self.is_a(type, kind)
        if not accepted:
            self.fail(place, f"{subject or self.label(place)} must be {kind.name}, but is {self.describe(type)}")
        return accepted

    def expect_same(self, place: int, found: Id, wanted: Id, whose: str, subject: str = "") -> bool:
        if found != wanted:
            shown = [self.describe(found), self.describe(wanted)]
            if shown[0] == shown[1]:
                shown = [f"`{found}`", f"`{wanted}`"]
            self.fail(place, f"{subject or self.label(place)} is {shown[0]}, but {whose} is {shown[1]}")
        return found == wanted

    def constant(self, place: int, kind: Kind) -> Number | None:
        """The operand is a constant of this kind. Gives its value, where that is known."""
        if not self.expect(place, kind):
            return None
        if not self.module[self.operands[place]].is_constant:
            self.fail(place, f"{self.label(place)} must be a constant or a specialization constant")
        return self.declarations.number(self.operands[place])

    def enumerant(self, place: int, kind: Kind, enumeration: str) -> Number | None:
        """The operand is a constant that stands for one of an enumeration's values."""
        number = self.constant(place, kind)
        if number and enumerant_name(enumeration, number.value) == str(number.value):
            self.fail(place, f"{self.label(place)} is {number.value}, which is not a {enumeration}", number)
            return None
        return number

    def size(self, id: Id) -> Number | None:
        """A length. A default of 0 or 1 only holds the place of the host's value, and so is not known."""
        number = self.declarations.number(id)
        return None if number and number.defaults and number.value <= 1 else number

    def matrix(self, place: int, kind: Kind = KHR_MATRIX) -> MatrixType | None:
        if not self.expect(place, kind):
            return None
        declaration, number = self.type(place), self.declarations.number
        assert declaration.opcode in MATRIX_TYPES
        component, scope, rows, columns, *use = declaration.operands
        sizes = self.size(rows), self.size(columns)
        return MatrixType(place, declaration, component, number(scope), *sizes, number(use[0]) if use else None)

    def expect_use(self, matrix: MatrixType, *uses: Use) -> None:
        if matrix.known_use and matrix.known_use not in uses:
            message = f"{self.label(matrix.place)} must have use {' or '.join(uses)}, but has use {matrix.known_use}"
            self.fail(matrix.place, message, matrix.use, other=matrix.declaration)

    def same_scope(self, matrix: MatrixType, model: MatrixType) -> None:
        if matrix.scope and model.scope and matrix.scope.value != model.scope.value:
            own, other = (enumerant_name("Scope", scope.value) for scope in (matrix.scope, model.scope))
            message = f"{self.label(matrix.place)} has {own} scope, but {self.label(model.place)} has {other} scope"
            self.fail(matrix.place, message, matrix.scope, model.scope, other=matrix.declaration)

    def same_size(self, matrix: MatrixType, side: str, model: MatrixType, model_side: str, why: str = "") -> None:
        """A side is "rows" or "columns"."""
        own, other = getattr(matrix, side), getattr(model, model_side)
        if own and other and own.value != other.value:
            message = f"{self.label(matrix.place)} has {own.value} {side}, but {self.label(model.place)} has "
            self.fail(matrix.place, f"{message}{other.value} {model_side}{why}", own, other, other=matrix.declaration)

    def same_component(self, matrix: MatrixType, model: MatrixType) -> None:
        subject, whose = f"the component type of {self.label(matrix.place)}", f"that of {self.label(model.place)}"
        self.expect_same(matrix.place, matrix.component, model.component, whose, subject)

    def signature(self, place: int) -> list[Id] | None:
        """The result and parameter types of the function that the operand names."""
        function = self.module[self.operands[place]]
        if function.opcode != Op.Function:
            self.fail(place, f"{self.label(place)} must be a function, and `{self.operands[place]}` is not one")
            return None
        declaration = self.module[function.operands[1]]
        return declaration.operands if declaration.opcode == Op.TypeFunction else None


Checks: TypeAlias = dict[int, Callable[[Check], None]]
