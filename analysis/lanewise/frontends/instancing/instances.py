"""One instantiation of a kernel, with one of its launches if it has any."""

from enum import Enum, auto

from msgspec import Struct
from tree_sitter import Node

from lanewise.frontends.cfamily.scopes import Function, Scope
from lanewise.frontends.instancing.launch import Launch


class Source(Enum):
    """Of a block's size."""

    STATED = auto()  # By the launch, or by settings that were written with this kernel in mind.
    FILE = auto()  # A number that the settings give every kernel.
    BOUND = auto()
    NOTHING = auto()


class Instance(Struct, eq=False):
    kernel: Function
    scope: Scope
    launch: Launch | None = None
    name: str = ""  # Where the source gives it one for the host.
    written: Node | None = None  # The name in its explicit instantiation, if `scope` is yet to bind the arguments.
    is_repeat: bool = False  # Another instance of the kernel has shown what it holds, if this one cannot run.
    is_past_budget: bool = False
    windows: list[int] = []  # As in `AddressSpace`, once a first lowering has shown them.
    has_other_blocks: bool = False  # The host launches this instantiation with blocks of several sizes.
    is_alone: bool = True  # Nothing else in the file would take a size that is given for this one.

    # For a block that is open.
    trial: tuple[int, ...] | None = None
    is_survey: bool = False  # It is lowered only to be read for clues.
    is_uninferable: bool = False  # None will be inferred, so it need not be lowered.
    denied: tuple[int, ...] | None = None  # The size that the settings give the file, and that is not to be used.

    # What lowering it showed.
    source: Source = Source.STATED
    template_numbers: list[int] = []

    def table(self, name: str) -> str:
        """The name under `kernels` for a setting that it lacks. Empty: one for the file will do."""
        return "" if self.is_alone else name
