"""What a front end is asked, and what it answers."""

from collections.abc import Callable, Sequence, Set
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from lanewise.config.settings import Settings
from lanewise.findings import Finding, Related
from lanewise.frontends.describing import Refusal
from lanewise.ir.mentions import Mention
from lanewise.ir.program import Program
from lanewise.ir.sites import Site
from lanewise.ir.types import Type
from lanewise.source.files import FileStore
from lanewise.source.preprocessor import Expansion
from lanewise.source.spans import SourceFile, Span

Arm: TypeAlias = tuple[tuple[str, int, int], bool]  # The key of a test's span, and the outcome that leads there.


class Request(Struct, frozen=True):
    file: SourceFile
    settings: Settings
    files: FileStore
    # What the front end keeps for this document and variant between edits: its tree, say.
    memory: dict[str, object]
    # A path and offset. The innermost integer expression there is also made the operand of a `Probe` operation.
    probe: tuple[str, int] | None = None
    probes_variable: bool = False  # The operand is instead the private variable that is named there, of any type.
    keeps_steps: bool = False  # For `Translation.mentions_at`, `probed` and `amended`.
    guesses: dict[str, int] = {}  # Numbers for names that nothing defines.
    guessed_settings: dict[str, str] = {}  # As under `set`, for template parameters and a workgroup's sides only.
    focus: tuple[str, int] | None = None  # A path and offset. Only one kernel that the text there bears on is wanted.
    unentered: Set[Arm] = frozenset()  # A front end may put a `LeftOut` operation in place of these.
    go_on: Callable[[], object] = lambda: None  # Is called between kernels, and raises if the result is not wanted.
    epoch: object = None  # No file has changed, appeared or gone since an earlier request with the same one.

    def apart(self, purpose: str) -> "Request":
        """With a memory of its own, for another reading of the same file."""
        memory = self.memory.setdefault(purpose, {})
        assert isinstance(memory, dict)
        return replace(self, memory=memory)


class Symbol(Struct, frozen=True):
    """A declared name, for navigation and hover."""

    name: str
    kind: str  # "function", "kernel", "constant", "variable", "shared", "buffer", "type", "parameter", "field".
    span: Span  # The name where it is declared.
    scope: Site | None = None  # Where the name can be used. None: everywhere.
    type: Type | None = None
    value: str | None = None  # Of a constant.
    origin: str | None = None  # Where the value came from: "default of specialization constant 3", "set in settings".
    definition: Site | None = None  # The whole declaration.


class Entry(Struct, eq=False, kw_only=True):
    """An entry point or one of its instantiations, whether or not it could be lowered."""

    name: str
    span: Span  # Its name in the source.
    program: Program | None = None
    reasons: list[Related] = []  # What the front end lacked, or could not follow, of this one.
    missing_definitions: bool = False  # Names that should come from outside the file are undefined.
    # This build only sees it, in a header or behind a switch, and another may be the one that uses it.
    borrowed: bool = False
    findings: list[Finding] = []  # Of a borrowed one, whose problems are not the file's.


class Settable(Struct, frozen=True):
    """What `set` can give a value."""

    names: Set[str] = frozenset()  # Those that the lowering looked for.
    may_have: Callable[[str], bool] = lambda name: False  # Any other, in code that was not lowered. It may be slow.


class Translation(Struct, kw_only=True):
    language: str
    entries: list[Entry] = []
    findings: list[Finding] = []  # What is missing or could not be read, and SPIR-V validation.
    sources: list[SourceFile] = []  # Every file that was read.
    expansion: Expansion | None = None
    settable: Settable = Settable()
    refusals: list[Refusal] = []  # Where every kernel lacks a name in the settings' description of the launch.
    kernel_names: list[str] = []  # Those too that are not selected.
    has_focus: bool = True  # False: the request's focus is in code that this build leaves out.
    matched: frozenset[str] = frozenset()  # The patterns of tables and selections that name one of them.
    # For a place in the source that was compiled: the library's code and the instruction that stand behind it.
    behind: Callable[[Span], Sequence[Related]] = lambda span: ()
    symbols: Callable[[], list[Symbol]] = list  # The names that the file and its headers declare.
    # The integer that is named at a path and an offset. Empty: only a `probe` can tell. None: no expression is there.
    mentions_at: Callable[[str, int], list[Mention] | None] = lambda path, offset: []
    # One of its programs, with only the statement of a request's probe lowered again. None: that is not enough.
    probed: Callable[[Request, Program], Program | None] = lambda request, program: None
    # The same with only an edit's statements or kernel lowered again, for first findings. None: it reaches further.
    amended: "Callable[[Request], Translation | None]" = lambda edited: None
    # Where nothing chose between two subgroup sizes: the same file with the other.
    at_other_size: "Callable[[], Translation] | None" = None

    @property
    def programs(self) -> list[Program]:
        return [entry.program for entry in self.entries if entry.program is not None]
