"""Finds the entry points, and binds their parameters."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from tree_sitter import Node

from lanewise.findings import Missing
from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.kernels import extents
from lanewise.frontends.cfamily.lowering import Lowering, Unit
from lanewise.frontends.cfamily.records import Attempt, Declared
from lanewise.frontends.cfamily.scopes import Function, Scope
from lanewise.frontends.cfamily.syntax import qualifiers
from lanewise.frontends.cfamily.values import conversions, storage
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import Operand, Value, fixed, opaque
from lanewise.frontends.cfamily.walkers import expressions, host_inputs, templates, typenames, variables
from lanewise.frontends.hlsl import resources, unity
from lanewise.frontends.problems import Problems
from lanewise.ir import inputs
from lanewise.ir.build import ONE, known
from lanewise.ir.nodes import Builtin, Const, Expr, Make
from lanewise.ir.program import Dialect, Program
from lanewise.ir.types import S32, U32, Record, Type

MESH_SHARED_BYTES = 28672
MESH_LANES = 128  # Of amplification shaders too.
_STAGE_INPUT = "an input of the stage"

Attributes = dict[str, list[Node]]


def attempts(unit: Unit, functions: list[Function], dialect: Dialect, *, has_vectors: bool) -> list[Attempt]:
    """Vectors work in every stage, so where the file has them, every function that nothing calls is analysed too."""
    if wanted := unit.request.settings.entry_points:
        return [_named(unit, functions, dialect, name) for name in wanted]
    found = []
    mentions = Counter(unit.document.source.tokens) if has_vectors else Counter()
    has_kernel = any(_is_kernel(unit, function) for function in functions)
    for function in functions:
        lower = partial(_program, function, dialect)
        if _is_kernel(unit, function):
            found.append(entry.attempt(unit, function, lower))
        elif _is_uncalled(unit, function, mentions) and (wave := _without_workgroup(unit, function, lower)):
            found.append(wave)
        elif not has_kernel and _lacks_size(unit, function):
            found.append(entry.attempt(unit, function, lower))
    return found


def _named(unit: Unit, functions: list[Function], dialect: Dialect, name: str) -> Attempt:
    function = next((each for each in functions if each.name == name), None)
    if function is not None:
        return entry.attempt(unit, function, partial(_program, function, dialect))
    span, problems = unity.declaration_of(unit.request.file, name), Problems()
    clause = f"no function `{name}` is defined: give the folders of the headers with -I, and the macros with -D"
    problems.needs[Missing("include-dirs")] = span, clause
    return Attempt(name, span, None, problems)


def _is_uncalled(unit: Unit, function: Function, mentions: Counter[str]) -> bool:
    if mentions[function.name] != 1 + (function.prototype is not None) or function.template is not None:
        return False
    return unit.document.site(function.node).span.file is unit.request.file


def _without_workgroup(unit: Unit, function: Function, lower: Callable[..., Program | None]) -> Attempt | None:
    """As one wave. None: it uses shared memory, so the workgroup's size matters."""
    wave = entry.attempt(unit, function, partial(lower, is_kernel=False))
    return None if wave.program and wave.program.memory.shared else wave


def _attributes(unit: Unit, function: Function) -> Attributes:
    return {name.lower(): items for name, items in qualifiers(unit.document, function.node).items()}


def _stage(unit: Unit, attributes: Attributes) -> str:
    return "".join(unit.document.word(item).strip('"') for item in attributes.get("shader", ()))


def _is_kernel(unit: Unit, function: Function) -> bool:
    attributes = _attributes(unit, function)
    return "numthreads" in attributes or _stage(unit, attributes) in ("compute", "node")


def _lacks_size(unit: Unit, function: Function) -> bool:
    """It is written as a compute shader, whose size may be in code that the preprocessor left out."""
    semantics = _semantics(unit.document.tokens(function.declarator or function.node)).values()
    return not {"sv_groupthreadid", "sv_groupindex", "sv_dispatchthreadid", "sv_groupid"}.isdisjoint(semantics)


def _program(function: Function, dialect: Dialect, lo: Lowering, *, is_kernel: bool = True) -> Program | None:
    attributes = _attributes(lo.unit, function)
    scope, limit = function.scope, None
    try:
        scope = _generic_scope(lo, function)
        limit = lo.within(scope, partial(_launch, lo, function, attributes, is_kernel))
    except Unreadable:
        lo.problems.unread[lo.site(function.declarator or function.node).span] = "this entry point's attributes"
    sizes = attributes.get("numthreads")
    size_site = replace(lo.site(sizes[0]), end=sizes[-1].end_byte) if sizes else None
    bind = partial(_bind_parameters, lo, function, is_kernel)
    program = entry.program(lo, function, dialect, scope=scope, bind=bind, size_site=size_site)
    if program is None:
        return None
    is_mesh = "outputtopology" in attributes
    if dialect.api == "direct3d" and (is_mesh or "DispatchMesh" in lo.document.tokens(function.node)):
        program.lanes_limit = MESH_LANES
    program.shared_limit = limit or (MESH_SHARED_BYTES if is_mesh and dialect.api == "direct3d" else None)
    return program


def _generic_scope(lo: Lowering, function: Function) -> Scope:
    """An entry point's template parameters have their defaults, or come from the settings."""
    if function.template is None:
        return function.scope
    names = templates.parameter_names(lo.document, function.template)
    settings = {name: host_inputs.setting(lo, S32, lo.site(function.template), name) for name in names}
    given: templates.Bindings = {name: Value(value, S32) for name, value in settings.items() if value}
    scope = templates.bind(lo, function.template, function.scope, (), given, partly=True) or Scope(function.scope)
    for name in (name for name in names if name not in scope.names):
        clause = f"`{name}` is a parameter of the entry point: give it with `--set {name}=N`"
        lo.problems.needs[Missing("set", name)] = lo.site(function.template).span, clause
        scope.names[name] = opaque(S32, f"`{name}`, which is not set")
    return scope


def _launch(lo: Lowering, function: Function, attributes: Attributes, is_kernel: bool) -> int | None:
    """Sets the sizes of the workgroup and the wave. Returns the limit on shared memory that the source asks for."""
    numbers = {
        name: [
            conversions.convert(lo, expressions.size(lo, item), U32, lo.site(item)) for item in attributes.get(name, ())
        ]
        for name in ("numthreads", "wavesize", "groupsharedlimit")
    }
    lo.subgroup_size = _wave_size(lo, [size for size in map(known, numbers["wavesize"]) if size and 0 < size <= 128])
    written = (*[size.expr for size in numbers["numthreads"]], ONE, ONE, ONE)[:3]
    if not is_kernel:
        lo.workgroup_size = Const(lo.subgroup_size), ONE, ONE
    elif numbers["numthreads"] and all(isinstance(size, Const) and not size.defaults for size in written):
        lo.workgroup_size = written
    elif (given := extents.workgroup_size(lo)) is not None or _is_kernel(lo.unit, function):
        lo.workgroup_size = given or written
    if not all(isinstance(size, Const) for size in lo.workgroup_size or (None,)) and not lo.problems.undefined:
        clause = f"`{function.name}` has no constant `numthreads`: give its workgroup's size with --workgroup-size"
        lo.problems.needs[Missing("workgroup-size")] = lo.site(function.declarator or function.node).span, clause
    return next(map(known, numbers["groupsharedlimit"]), None)


def _wave_size(lo: Lowering, sizes: list[int]) -> int:
    """`[WaveSize]` gives one size, or the least, the greatest and perhaps a preferred one."""
    if not sizes:
        return lo.subgroup_size
    least, greatest = sizes[0], sizes[:2][-1]
    wanted = sizes[2] if len(sizes) > 2 and lo.settings.subgroup_size is None else lo.subgroup_size
    return min(max(wanted, least), greatest)


def _bind_parameters(lo: Lowering, function: Function, is_kernel: bool) -> None:
    for node in function.parameters:
        declared = typenames.describe(lo, node)
        semantic = _semantics(lo.document.tokens(function.declarator or node)).get(declared.name)
        lo.scope.names[declared.name] = _parameter(lo, declared, semantic, is_kernel)


def _parameter(lo: Lowering, declared: Declared, semantic: str | None, is_kernel: bool) -> Operand:
    type, written = declared.type, declared.qualifiers
    if "out" in written or "inout" in written:
        return storage.untracked(type)
    value = _input(lo, type, semantic, declared.node)
    if value is None and (is_kernel or "uniform" in written or isinstance(type, resources.Resource)):
        value = resources.host_input(lo, declared.name, type, declared.node)
    return variables.bind(lo, declared, value or opaque(type, _STAGE_INPUT, varying=True))


def _input(lo: Lowering, type: Type, semantic: str | None, node: Node) -> Value | None:
    """What a semantic stands for, or a structure of fields that have them."""
    if semantic is not None:
        value = _system_value(lo, semantic)
        return (
            conversions.convert(lo, value, type, lo.site(node)) if value else opaque(type, _STAGE_INPUT, varying=True)
        )
    semantics = _semantics(_definition(lo, type.name)) if isinstance(type, Record) else {}
    if not isinstance(type, Record) or not semantics:
        return None
    parts = [_input(lo, field.type, semantics.get(field.name, ""), node) for field in type.fields]
    return Value(Make(tuple([part.expr for part in parts if part])), type)


def _system_value(lo: Lowering, semantic: str) -> Value | None:
    sizes = lo.sizes
    vectors: dict[str, list[Expr]] = {
        "sv_groupthreadid": [Builtin("local_id", axis) for axis in range(3)],
        "sv_groupid": [Builtin("group_id", axis) for axis in range(3)],
        "sv_dispatchthreadid": inputs.global_id(sizes),
    }
    scalars: dict[str, Expr] = {
        "sv_groupindex": Builtin("local_index"),
        "sv_wavelaneindex": Builtin("lane"),
        "sv_wavelanecount": Const(lo.subgroup_size),
    }
    if semantic in vectors:
        return fixed(Make(tuple(vectors[semantic])), lo.language.vector(U32, 3))
    return fixed(scalars[semantic], U32) if semantic in scalars else None


def _semantics(tokens: list[str]) -> dict[str, str]:
    """By the name that each follows. They are not case-sensitive."""
    return {tokens[at - 1]: tokens[at + 1].lower() for at in range(1, len(tokens) - 1) if tokens[at] == ":"}


def _definition(lo: Lowering, name: str) -> list[str]:
    """The tokens of a structure's fields."""
    tokens = lo.document.source.tokens
    start = next((at for at in range(len(tokens) - 2) if tokens[at] == "struct" and tokens[at + 1] == name), None)
    if start is None or tokens[start + 2] != "{" or "}" not in tokens[start:]:
        return []
    return tokens[start : tokens.index("}", start)]
