"""nvcc reads a file twice, and only the device's pass has `__CUDA_ARCH__`. Launches are those of the host's."""

from collections.abc import Iterator

from msgspec.structs import replace

from lanewise.frontends.cfamily import entry
from lanewise.frontends.cfamily.lowering import Language, Unit
from lanewise.frontends.cfamily.scopes import Arguments, Class, Closure, Entity, Function, Pack, Scope, Template
from lanewise.frontends.cfamily.values.errors import Unreadable
from lanewise.frontends.cfamily.values.operands import FUNCTION_POINTER, Value
from lanewise.frontends.cfamily.walkers import names, templates
from lanewise.frontends.cfamily.walkers.walker import Walker
from lanewise.frontends.instancing.budget import Uses
from lanewise.ir.types import Array, Pointer, Type


def host_pass(unit: Unit, language: Language, prefixes: tuple[str, ...]) -> Unit | None:
    """None where the two differ only in code that the host never runs. `prefixes`: of the device's own macros."""
    request, device = unit.request, unit.document.expansion
    if not any(prefix in source.text for source in device.sources for prefix in prefixes):
        return None
    defines = {name: value for name, value in request.settings.defines.items() if not name.startswith(prefixes)}
    request = replace(request.apart("host"), settings=replace(request.settings, defines=defines), probe=None)
    expansion = entry.expand(request, language, request.file)
    if list(_outside_device_code(expansion.tokens)) == list(_outside_device_code(device.tokens)):
        return None
    other = entry.read(request, language, expansion)
    other.asked = unit.asked
    return other


def _outside_device_code(tokens: list[str]) -> Iterator[str]:
    """Without the bodies of the functions that only the device has."""
    head: set[str] = set()
    depth = 0
    for token in tokens:
        if depth:
            depth += (token == "{") - (token == "}")
            continue
        yield token
        if token in (";", "{", "}"):
            is_on_device = "(" in head and not head.isdisjoint(("__global__", "__device__"))
            depth, head = token == "{" and is_on_device and head.isdisjoint(("__host__", "constexpr")), set()
        else:
            head.add(token)


class Matcher:
    """Finds, among the device's declarations, those that the host's launches name."""

    def __init__(self, host: Unit, device: Unit) -> None:
        self._host, self._device = host, device
        self._lo = Walker(device)
        self._functions: dict[Function, Function] = {}

    def carried(self, uses: Uses) -> Uses | None:
        """None: some argument, such as a lambda, has no name to find it by."""
        try:
            launches = [
                replace(launch, kernel=kernel, scope=scope)
                for launch in uses.launches
                for kernel, scope in self._instance(launch.kernel, launch.scope)
            ]
            return Uses(launches, [each for pair in uses.named for each in self._instance(*pair)], uses.gaps)
        except Unreadable:
            return None

    def _instance(self, kernel: Function, scope: Scope) -> Iterator[tuple[Function, Scope]]:
        if not any(each.name == kernel.name for each in self._device.functions):
            return  # The device's pass leaves it out.
        twin = self._function(kernel)
        if twin.template is None or kernel.template is None or scope is kernel.scope:
            yield twin, twin.scope
            return
        bound = {name: self._entity(entity) for name, entity in scope.names.items()}
        yield twin, templates.bind(self._lo, twin.template, twin.scope, (), bound, partly=True) or twin.scope

    def _function(self, function: Function) -> Function:
        """The one that is written in the same place, or else the only other of that name."""
        if function not in self._functions:
            place = entry.name_site(self._host, function).span
            named = [each for each in self._device.functions if each.name == function.name]
            found = [each for each in named if entry.name_site(self._device, each).span == place] or named
            if len(found) != 1:
                raise Unreadable
            self._functions[function] = found[0]
        return self._functions[function]

    def _entity(self, entity: Entity) -> Entity:
        if isinstance(entity, Pack):
            return Pack(tuple(map(self._entity, entity.items)))
        if isinstance(entity, Value) and entity.type == FUNCTION_POINTER:
            raise Unreadable
        if isinstance(entity, Value):
            type = self._type(entity.type)
            return self._device.function_value(type) if isinstance(type, Closure) else replace(entity, type=type)
        if isinstance(entity, Template):
            return self._declared(entity.scope, entity.name)
        return self._type(entity) if isinstance(entity, Type) else entity

    def _type(self, type: Type) -> Type:
        if isinstance(type, Closure):
            functions = tuple([self._function(each) for each in type.functions if each.body is not None])
            return replace(type, functions=functions, arguments=type.arguments and self._arguments(type.arguments))
        if isinstance(type, Pointer):
            return replace(type, target=self._type(type.target))
        if isinstance(type, Array):
            return replace(type, element=self._type(type.element))
        if not isinstance(type, Class):
            return type
        if type.template is not None:
            found = names.with_arguments(
                self._lo, self._entity(type.template), self._arguments(type.arguments), type.node
            )
        else:
            found = self._declared(type.scope.parent, type.name or self._alias_of(type))
        if not isinstance(found, Class):
            raise Unreadable
        return found

    def _arguments(self, arguments: Arguments) -> Arguments:
        return tuple([each for each in map(self._entity, arguments) if isinstance(each, Value | Type | Template)])

    def _alias_of(self, type: Class) -> str:
        """As in `typedef struct {...} Name;`."""
        after = type.node.next_named_sibling
        return "" if after is None else self._host.document.word(after)

    def _declared(self, scope: Scope | None, name: str) -> Entity:
        found = self._scope(scope).names.get(name)
        if found is None:
            raise Unreadable
        return names.resolved(self._lo, found)

    def _scope(self, scope: Scope | None) -> Scope:
        """Of a namespace or a class."""
        if scope is self._host.globals:
            return self._device.globals
        if scope is None or scope.parent is None:
            raise Unreadable
        owner = next((each for each in scope.names.values() if isinstance(each, Class) and each.scope is scope), None)
        found = self._declared(scope.parent, scope.name) if owner is None else self._type(owner)
        if not isinstance(found, Class | Scope):
            raise Unreadable
        return found.scope if isinstance(found, Class) else found
