"""Inline PTX. What touches memory, waits or computes addresses is followed; the rest gives unknown values."""

import re
from collections.abc import Callable

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily import expressions
from lanewise.frontends.cfamily.intrinsics import exchange
from lanewise.frontends.cfamily.state import Lowering
from lanewise.frontends.cfamily.syntax import field
from lanewise.frontends.cfamily.values import conversions, matrices, operators, places, pointers, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import NOTHING, Memory, Operand, Value, fixed, opaque
from lanewise.frontends.cuda import copies, groups, wmma
from lanewise.frontends.cuda.architectures import require
from lanewise.frontends.literals import literal
from lanewise.ir import build, types
from lanewise.ir.build import ZERO, known
from lanewise.ir.functions import Bits, Product
from lanewise.ir.layout import array_of, lay_out
from lanewise.ir.nodes import Alignment, Builtin, Conditional, Const, If, Leave, Rows, Space, Unmodelled
from lanewise.ir.operations import MatrixOp
from lanewise.ir.sites import Site
from lanewise.ir.types import BOOL, S32, S64, U32, U64, Pointer, Record, Scalar, Scope, Type, Use

_INSTRUCTION = re.compile(r"(?:@(!?)([%\w$]+)\s+)?([a-z][\w.:]*)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*")
_NOISE = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_OPENING = re.compile(r"^(?:[{}(\s]|[\w$%=]+:(?!:))*")  # Braces and labels.
_SHAPE = re.compile(r"m(\d{1,3})n(\d{1,3})k(\d{1,3})")

_INTEGERS = (types.S4, types.S8, types.S16, S32, S64, types.U4, types.U8, types.U16, U32, U64, types.B1)
_FLOATS = (types.F16, types.F32, types.F64, types.BF16, types.TF32, types.E4M3, types.E5M2)
_TYPES = {
    **{type.name: type for type in (*_INTEGERS, *_FLOATS)},
    **{f"b{type.bits}": type for type in (types.U8, types.U16, U32, U64)},
    **dict.fromkeys(("f16x2", "bf16x2"), types.F32),
    "pred": BOOL,
}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "min": "min", "max": "max"}
_ARITHMETIC |= {"and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SPECIAL = {"%laneid": Builtin("lane"), "%warpid": Builtin("subgroup")}
_SPECIAL |= {f"%tid.{letter}": Builtin("local_id", axis) for axis, letter in enumerate("xyz")}
_EXCHANGES = {
    "shfl": {"idx": "shuffle", "bfly": "shuffle_xor", "up": "shuffle_up", "down": "shuffle_down"},
    "vote": {name: name for name in ("any", "all", "ballot")},
    "redux": {name: f"reduce_{operator}" for name, operator in groups.REDUCTIONS.items()},
}
_NOT_MODELLED = {"mbarrier": "`mbarrier`", "wgmma": "`wgmma`", "tcgen05": "`tcgen05`", "wmma": "`wmma` in PTX"}
_WITHOUT_EFFECT = frozenset(
    {"prefetch", "prefetchu", "nanosleep", "setmaxnreg", "griddepcontrol", "discard", "fence", "membar"}
)


class Instruction(Struct):
    name: str
    qualifiers: list[str]  # In any order, as real code writes them.
    operands: list[str]

    @property
    def types(self) -> list[Scalar]:
        return [_TYPES[word] for word in self.qualifiers if word in _TYPES]

    def has(self, *words: str) -> bool:
        return any(word.partition("::")[0] in words for word in self.qualifiers)

    def number(self, prefix: str) -> int:
        """The 4 of `.x4` or `.v4`."""
        return next((count for count in (2, 4, 8) if f"{prefix}{count}" in self.qualifiers), 1)

    def operand(self, number: int) -> str:
        if number >= len(self.operands):
            raise Unreadable(f"`{self.name}` with too few operands")
        return self.operands[number]


def lower(lo: Lowering, node: Node) -> Value:
    assembly = Assembly(lo, node)
    text = "".join(
        token[token.index('"') + 1 : -1] for token in lo.document.tokens(field(node, "assembly_code")) if '"' in token
    )
    text = _NOISE.sub(" ", text.replace("\\n", "\n").replace("\\t", " ").replace("%%", "%"))
    for statement in text.split(";"):
        if match := _INSTRUCTION.fullmatch(_OPENING.sub("", statement).rstrip()):
            negated, predicate, opcode, operands = match.groups()
            name, *qualifiers = opcode.split(".")
            instruction = Instruction(name, qualifiers, [item.strip() for item in _OPERAND.findall(operands)])
            assembly.run(instruction, predicate, bool(negated))
    return NOTHING


class Assembly:
    """One `asm` statement."""

    def __init__(self, lo: Lowering, node: Node) -> None:
        self.lo, self.node, self.site = lo, node, lo.site(node)
        self.registers: dict[str, Value] = {}
        self.outputs: dict[str, tuple[Operand, Site]] = {}
        self.is_predicated = False
        number = 0
        for role in ("output_operands", "input_operands"):
            listed = node.child_by_field_name(role)
            for item in listed.named_children if listed else ():
                source = field(item, "value")
                if role == "output_operands":
                    self.outputs[f"%{number}"] = storage.pin(lo, expressions.operand(lo, source)), lo.site(source)
                else:
                    self.registers[f"%{number}"] = storage.reusable(lo, expressions.value(lo, source))
                number += 1

    def run(self, instruction: Instruction, predicate: str | None, negated: bool) -> None:
        require(self.lo, self.site, instruction.name, instruction.qualifiers)
        handler = _HANDLERS.get(instruction.name, _compute)
        if predicate is None:
            handler(self, instruction)
            return
        test = conversions.condition(self.lo, self.read(predicate), self.site)
        self.is_predicated = True
        body, _ = self.lo.apart(lambda: handler(self, instruction))
        self.is_predicated = False
        self.lo.out.append(If(build.unary("!", BOOL, test) if negated else test, body, [], self.site))

    def read(self, text: str, type: Type | None = None) -> Value:
        if text in self.registers:
            value = self.registers[text]
        elif text in self.outputs:
            value = places.load(self.lo, *self.outputs[text])
        elif text in _SPECIAL:
            value = fixed(_SPECIAL[text], U32)
        elif (number := literal(text.removeprefix("-"), widens=True)) is not None:
            value = Value(number.expr, number.type)
            value = operators.unary(self.lo, "-", value, self.site) if text.startswith("-") else value
        else:
            value = opaque(U32, f"`{text}` in PTX", varying=True)
        return value if type is None else conversions.convert(self.lo, value, type, self.site)

    def write(self, text: str, value: Value) -> None:
        """To a register, or to each of `{a, b}`, which then get unknown parts of the value."""
        names = re.findall(r"[%\w$]+", text)
        if len(names) > 1 or text.startswith("{"):
            value = opaque(U32, "loaded data", storage.reusable(self.lo, value))
        for name in names:
            if name in self.outputs:
                place, site = self.outputs[name]
                places.store(self.lo, place, conversions.convert(self.lo, value, place.type, site), site)
            elif self.is_predicated:
                storage.discard(self.lo, value)
                self.registers[name] = opaque(U32, "a predicated instruction", varying=True)
            else:
                self.registers[name] = storage.reusable(self.lo, value)

    def read_bits(self, text: str, type: Type) -> Value:
        """Of a register, or of `{a, b}`, whose first is lowest."""
        if not text.startswith("{"):
            return self._as_bits(self.read(text), type)
        items = [self.read(name.strip()) for name in text.strip("{}").split(",")]
        fields, size, alignment = lay_out([("", each.type, 1) for each in items], is_packed=True)
        whole = Value(build.make([each.expr for each in items]), Record("", fields, size, alignment))
        return self._as_bits(whole, type)

    def write_bits(self, text: str, value: Value, size: int) -> None:
        """To each register of `{a, b}`, `size` bytes of the value in turn."""
        value = storage.reusable(self.lo, value)
        for number, name in enumerate(re.findall(r"[%\w$]+", text)):
            own = self.outputs[name][0].type if name in self.outputs else None
            type = own if own is not None and own.size == size else copies.bytes_type(size)
            part = build.computed(
                Bits(value.type), type, value.expr, Const(number * size), cause="loaded data", varying=True
            )
            self.write(name, Value(part, type))

    def _as_bits(self, value: Value, type: Type) -> Value:
        if value.type == type:
            return value
        return Value(build.bit_cast(value.expr, value.type, type, "a register"), type)

    def unknown(self, instruction: Instruction, *, varying: bool = True) -> None:
        """Gives the destination a value that we do not compute."""
        names = [name for text in instruction.operands[1:] for name in re.findall(r"[%\w$.]+", text)]
        sources = [] if varying else [self.read(name) for name in names]
        if instruction.operands and not instruction.operands[0].startswith("["):
            self.write(
                instruction.operands[0], opaque(U32, f"the result of `{instruction.name}`", *sources, varying=varying)
            )

    def address(self, text: str) -> Value:
        """`[base + offset]`."""
        base, *addends = (part.strip() for part in text.strip("[]").partition(",")[0].split("+"))
        address = self.read(base)
        address = conversions.convert(self.lo, address, Pointer(types.U8), self.site)
        for offset in addends:
            address = pointers.advance(self.lo, address, self.read(offset))
        return address

    def place(self, text: str, type: Type) -> Operand:
        return copies.pointed(self.lo, self.address(text), type, self.site)


def _compute(assembly: Assembly, instruction: Instruction) -> None:
    lo, name, node = assembly.lo, instruction.name, assembly.node
    if name in _NOT_MODELLED or (name not in _WITHOUT_EFFECT and any("[" in text for text in instruction.operands)):
        _not_modelled(assembly, instruction, _NOT_MODELLED.get(name, f"`{name}`"))
        return
    if name in _WITHOUT_EFFECT:
        return
    written = instruction.types
    is_integer = written and all(type.kind != "float" for type in written) and not instruction.has("hi", "sat", "pack")
    if not is_integer or any(text.startswith("{") for text in instruction.operands) or not instruction.operands:
        assembly.unknown(instruction, varying=name in ("elect", "movmatrix"))
        return
    type = written[-1]
    wide = (S64 if type.kind == "int" else U64) if instruction.has("wide") else type
    sources = [
        assembly.read(text, BOOL if name == "selp" and at == 2 else wide)
        for at, text in enumerate(instruction.operands[1:])
    ]
    comparison = next((_COMPARISONS[word] for word in instruction.qualifiers if word in _COMPARISONS), None)
    match name, sources:
        case "mov" | "cvta" | "cvt", [source]:
            result = conversions.convert(lo, source, written[0], lo.site(node))
        case "setp", [left, right] if comparison and "|" not in instruction.operands[0]:
            result = operators.binary(lo, comparison, left, right, lo.site(node))
        case "selp", [first, second, test]:
            result = Value(Conditional(test.expr, first.expr, second.expr), type)
        case "mad", [left, right, addend]:
            result = operators.binary(
                lo, "+", operators.binary(lo, "*", left, right, lo.site(node)), addend, lo.site(node)
            )
        case _, [left, right] if name in _ARITHMETIC:
            result = operators.binary(lo, _ARITHMETIC[name], left, right, lo.site(node))
        case _:
            result = opaque(type, f"the result of `{name}`", *sources, varying=name == "elect")
    assembly.write(instruction.operands[0], result)


def _not_modelled(assembly: Assembly, instruction: Instruction, what: str) -> None:
    addresses = tuple([assembly.address(text).expr for text in instruction.operands if text.startswith("[")])
    synchronizes = instruction.name in ("mbarrier", "barrier", "tcgen05") or instruction.has("bulk", "mbarrier")
    site = assembly.site
    if instruction.name == "wgmma":  # It reads shared memory through descriptors, which are not addresses.
        assembly.lo.problems.foreign.setdefault("wgmma", site)
    assembly.lo.out.append(Unmodelled(site=site, what=what, pointers=addresses, synchronizes=synchronizes))
    assembly.unknown(instruction)


def _moved_type(instruction: Instruction) -> Type:
    count, written = instruction.number("v"), instruction.types
    size = 16 if instruction.has("b128") else written[-1].size * count if written else 4
    return written[-1] if written and count == 1 else copies.bytes_type(size)


def _memory(assembly: Assembly, instruction: Instruction) -> None:
    lo, node, name = assembly.lo, assembly.node, instruction.name
    if instruction.has("async", "param", "local") or "shared::cluster" in instruction.qualifiers:
        _not_modelled(assembly, instruction, f"`{name}` to another address space")
        return
    place = assembly.place(instruction.operand(int(name in ("ld", "ldu", "atom"))), _moved_type(instruction))
    for space in (each for each in (Space.SHARED, Space.GLOBAL) if instruction.has(each.value)):
        place = places.demanding(lo, place, space, lo.site(node), f"`{name}.{space.value}`")
    if isinstance(place, Memory):
        place.volatile = instruction.has("volatile")
    data = opaque(place.type, "a register", varying=True)
    if name in ("atom", "red") or instruction.has("acquire", "release", "relaxed"):
        if isinstance(place, Memory):
            access = places.access(lo, "atomic", place, lo.site(node), None if name == "ld" else data.expr)
            access.replaces = name == "st" or instruction.has("exch")
            data = Value(storage.snapshot(lo, access, place.type), place.type)
        if name not in ("red", "st"):
            assembly.write(instruction.operands[0], data)
    elif name == "st":
        source = instruction.operand(1)
        places.store(lo, place, data if source.startswith("{") else assembly.read(source, place.type), lo.site(node))
    else:
        assembly.write(instruction.operands[0], places.load(lo, place, lo.site(node)))


def _matrix_rows(assembly: Assembly, instruction: Instruction) -> None:
    is_load = instruction.name == "ldmatrix"
    # An `m16n16` matrix takes sixteen rows.
    rows = Rows(instruction.number("x") * (1 + instruction.has("m16n16")), instruction.has("trans"))
    place = assembly.place(instruction.operand(int(is_load)), copies.bytes_type(16))
    place = places.demanding(assembly.lo, place, Space.SHARED, assembly.site, f"`{instruction.name}`")
    registers, is_plain = array_of(U32, rows.matrices), instruction.has("m8n8") and not instruction.has("b8")
    moved = assembly.read_bits(instruction.operand(1), registers).expr if is_plain and not is_load else None
    if isinstance(place, Memory):
        alignment = Alignment(16, f"`{instruction.name}`")
        moved = matrices.move(assembly.lo, "load" if is_load else "store", place, rows, alignment, assembly.site, moved)
    if is_load and is_plain and moved is not None:
        assembly.write_bits(instruction.operands[0], Value(moved, registers), U32.size)
    elif is_load:
        assembly.write(instruction.operands[0], opaque(U32, "loaded data", varying=True))


def _multiply_add(assembly: Assembly, instruction: Instruction) -> None:
    shape = next(filter(None, map(_SHAPE.fullmatch, instruction.qualifiers)), None)
    if shape is not None and len(instruction.types) == 4 and not instruction.has("sp", "block_scale"):
        product = int(shape[1]), int(shape[2]), int(shape[3])
        uses = (Use.ACCUMULATOR, Use.A, Use.B, Use.ACCUMULATOR)
        result, *inputs = (
            wmma.operand(use, product, type, "mma") for use, type in zip(uses, instruction.types, strict=True)
        )
        assembly.lo.operation(assembly.site, MatrixOp("multiply-add", tuple(inputs), result), scope=Scope.SUBGROUP)
        if len(instruction.operands) == 4 and [w for w in instruction.qualifiers if w in ("row", "col")] == [
            "row",
            "col",
        ]:
            operands = [
                assembly.read_bits(text, type) for text, type in zip(instruction.operands[1:], inputs, strict=True)
            ]
            value = matrices.computed(Product(tuple(inputs), instruction.has("satfinite")), result, *operands)
            assembly.write_bits(instruction.operands[0], value, max(result.component.size, U32.size))
            return
    assembly.unknown(instruction)


def _copy(assembly: Assembly, instruction: Instruction) -> None:
    lo, node = assembly.lo, assembly.node
    if instruction.has("bulk", "mbarrier"):
        _not_modelled(assembly, instruction, "a bulk copy (TMA)" if instruction.has("bulk") else "`mbarrier`")
    elif instruction.has("commit_group"):
        copies.commit(lo, lo.site(node))
    elif instruction.has("wait_group"):
        copies.wait(lo, lo.site(node), assembly.read(instruction.operand(0), S32).expr)
    elif instruction.has("wait_all"):
        copies.commit(lo, lo.site(node))
        copies.wait(lo, lo.site(node), ZERO)
    elif size := known(assembly.read(instruction.operand(2))):
        target, source = (assembly.place(text, copies.bytes_type(size)) for text in instruction.operands[:2])
        copies.copy_async(lo, target, source, lo.site(node), "`cp.async`", size)
    else:
        _not_modelled(assembly, instruction, "a `cp.async` whose size is not constant")


def _barrier(assembly: Assembly, instruction: Instruction) -> None:
    lo, node = assembly.lo, assembly.node
    if instruction.has("cluster"):
        if instruction.has("wait"):
            groups.barrier(lo, node, Scope.WORKGROUP)
    elif instruction.has("warp"):
        groups.barrier(lo, node, Scope.SUBGROUP, assembly.read(instruction.operand(0), U32).expr)
    else:
        operands = instruction.operands[1:-1] if instruction.has("red") else instruction.operands
        count = assembly.read(operands[1], U32).expr if len(operands) > 1 else None
        groups.barrier(lo, node, Scope.WORKGROUP, count, only_arrives=instruction.has("arrive"))
        if instruction.has("red"):
            assembly.write(instruction.operand(0), opaque(U32, "the result of `bar.red`"))


def _exchange(assembly: Assembly, instruction: Instruction) -> None:
    """`shfl`, `vote`, `match` and `redux`. With `.sync`, the last operand is a mask."""
    operands = instruction.operands
    if instruction.has("sync"):
        mask, operands = assembly.read(instruction.operand(len(operands) - 1), U32), operands[:-1]
        groups.name_lanes(assembly.lo, assembly.site, f"{instruction.name}.sync", mask)
    mode = next((word for word in instruction.qualifiers if word in _EXCHANGES.get(instruction.name, ())), None)
    result = None
    if mode is not None and len(operands) > 1:
        operator = _EXCHANGES[instruction.name][mode]
        result = _exchanged(assembly, operator, instruction.types or [U32], *operands[1:])
    if result is None:
        assembly.unknown(instruction)
        return
    target, _, flag = operands[0].partition("|")
    assembly.write(target, result)
    assembly.write(flag, opaque(BOOL, f"the predicate of `{instruction.name}`", varying=True))


def _exchanged(assembly: Assembly, operator: str, written: list[Scalar], source: str, *rest: str) -> Value | None:
    lo = assembly.lo
    if operator.startswith("reduce"):
        return exchange(lo, operator, assembly.read(source, written[-1]))
    if not operator.startswith("shuffle"):
        flag = assembly.read(source.lstrip("!"), BOOL).expr
        return groups.vote(operator, build.unary("!", BOOL, flag) if source.startswith("!") else flag)
    # The last operand packs the mask of a lane's segment over a clamp. The intrinsics clamp at the segment's end.
    packed = known(assembly.read(rest[1])) if len(rest) == 2 else None
    if packed is None:
        return None
    width = groups.WARP - (packed >> 8 & 31)
    if width & width - 1 or packed & width - 1 != (0 if operator == "shuffle_up" else width - 1):
        return None
    return exchange(lo, operator, assembly.read(source), assembly.read(rest[0], U32).expr, Const(width))


def _exit(assembly: Assembly, instruction: Instruction) -> None:
    assembly.lo.out.append(Leave(assembly.lo.exit))


_HANDLERS: dict[str, Callable[[Assembly, Instruction], None]] = {
    **dict.fromkeys(("ld", "ldu", "st", "atom", "red"), _memory),
    **dict.fromkeys(("ldmatrix", "stmatrix"), _matrix_rows),
    **dict.fromkeys(("bar", "barrier"), _barrier),
    **dict.fromkeys(("exit", "trap"), _exit),
    "mma": _multiply_add,
    "cp": _copy,
    **dict.fromkeys(("shfl", "vote", "match", "redux"), _exchange),
    "activemask": lambda assembly, instruction: assembly.write(instruction.operand(0), groups.vote("ballot", Const(1))),
    "bra": lambda assembly, instruction: _not_modelled(assembly, Instruction("barrier", [], []), "a branch in PTX"),
}
