"""`set` also gives the host's own integers that are known only at run time, as in `int n = atoi(argv[1])`."""

from collections.abc import Set

from lanewise.frontends import literals
from lanewise.frontends.cfamily.evaluation import Evaluator, Observer
from lanewise.frontends.cfamily.lowering import Lowering
from lanewise.frontends.cuda.tensor_maps import TENSOR_MAP
from lanewise.frontends.instancing.launch import Encoded
from lanewise.frontends.instancing.symbolic import symbol_of
from lanewise.ir import build
from lanewise.ir.nodes import Argument, Const, Expr, Make, Opaque, Variable
from lanewise.ir.types import Scalar, Type
from lanewise.ir.walk import walk


class HostEvaluator(Evaluator):
    def __init__(self, lo: Lowering, launching: Set[int], on_operation: Observer) -> None:
        """Only the variables of the functions with these ids count: a helper's `n` is not the one that is meant."""
        super().__init__(on_operation)
        self._lo = lo
        self.maps: dict[str, Encoded] = {}  # By their symbols.
        self._own = {variable for variable, function in lo.declared_in.items() if function in launching}

    def _set(self, variable: Variable, value: Expr) -> None:
        given: Expr | None = (
            self._given(variable) if variable in self._own and (variable.escaped or _is_open(value)) else None
        )
        if variable.type is TENSOR_MAP and isinstance(value, Make):  # Whoever has its address only reads it.
            given = value
        if given is None:
            super()._set(variable, value)
        elif self.values is not None:
            self.values[variable] = given

    def _merge(self, other: dict[Variable, Expr], test: Expr) -> None:
        """`int n = 1024; if (argc > 1) n = atoi(argv[1]);` has the given value on either way."""
        ours = self.values or {}
        differing = [each for each in self._own.intersection(ours, other) if ours[each] is not other[each]]
        for variable in differing:
            if (given := self._given(variable)) is not None:
                ours[variable] = other[variable] = given
        super()._merge(other, test)

    def _either(self, name: str, type: Type, test: Expr, theirs: Expr, ours: Expr) -> Expr:
        """A map that one way encodes is the one that the other way has kept from an earlier call."""
        maps = {symbol: side for side in (theirs, ours) if (symbol := symbol_of(side)) in self.maps}
        return maps.popitem()[1] if len(maps) == 1 else super()._either(name, type, test, theirs, ours)

    def _given(self, variable: Variable) -> Const | None:
        if not isinstance(type := variable.type, Scalar) or type.kind == "float":
            return None
        number = literals.setting(self._lo.given(variable.name) or "")
        return Const(build.converted(number, type)) if isinstance(number, int) else None


def _is_open(value: Expr) -> bool:
    """It does not just follow from other variables, each of which can be set."""
    return any(
        isinstance(part, Opaque) or (isinstance(part, Argument) and part.name[0] == "#") for part in walk([value])
    )
