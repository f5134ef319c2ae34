"""Expressions and statements.

Calls are inlined, so there are no functions. Control flow is structured: `break`, `continue`, `return` and the end of a
`case` all leave a labelled construct. A pointer is an integer. Vectors, arrays and records that live in variables are
tuples. Conversions are explicit. Nodes compare by identity; a node with effects must stand in the tree only once.
"""

from enum import StrEnum
from typing import Literal, TypeAlias

from msgspec import Struct

from lanewise.ir.functions import Function
from lanewise.ir.sites import Context, Site
from lanewise.ir.types import Matrix, Scalar, Scope, Type
from lanewise.ir.variables import Node as Node
from lanewise.ir.variables import Variable as Variable

Constant: TypeAlias = int | float | tuple["Constant", ...]


FLOAT = "a floating-point value"  # The cause of a float that is not computed.
HOLDER = "which lane holds an element of a matrix"  # That of a value which depends on it.


class Space(StrEnum):
    SHARED = "shared"
    GLOBAL = "global"
    CONSTANT = "constant"  # Uniform blocks and the like: read, never costed.


class Region(Node, kw_only=True):
    """A shared variable or a buffer. Variables that alias (`extern __shared__`, shared blocks) are one region."""

    name: str
    space: Space
    type: Type
    size: int | None  # Bytes. None: not known.
    site: Site | None = None  # The declarator.
    base: int = 0  # What a pointer to its first byte holds; from `ir.addresses.AddressSpace`.
    dimensions: tuple[Site, ...] = ()  # Each array length as written, outermost first; or the size at the launch.
    defaults: frozenset[str] = frozenset()  # Specialization constants, left at their defaults, that size it.
    dynamic: bool = False  # Sized at the launch.
    initialized: bool = False
    alignment: int | None = None  # What its start is sure to be a multiple of. None: whatever is asked of it.
    offset: int | None = None  # Where the compiler puts it in the workgroup's shared memory, if that can be told.
    nullable: bool = False  # The host passes the pointer to it, and may pass null: see the `Unary` "nonnull".
    contents: Constant | None = None  # Of a table that the source fills, and that the host does not.
    seems_varying: bool = False  # The compiler refuses a barrier that depends on what it holds.
    binding: tuple[object, ...] | None = None  # Buffers with one binding are the same bytes.


class Label(Node):
    pass


# Expressions


class Const(Node):
    value: Constant  # A bool is 0 or 1.
    defaults: frozenset[str] = frozenset()  # Specialization constants, left at their defaults, folded into it.


class Read(Node):
    variable: Variable


class Builtin(Node):
    """A U32 that the launch gives each lane. Workgroup and subgroup sizes are constants instead."""

    name: Literal["local_id", "local_index", "group_id", "group_count", "lane", "subgroup"]
    axis: int = 0


class Argument(Node):
    """A scalar that the host passes and that nobody gave us. Equal names are the same value."""

    name: str  # As the user would write it: "p.K".
    type: Scalar


class Binary(Node):
    """Component-wise on tuples, where a scalar operand is broadcast. See `ir.arithmetic` for the operators."""

    operator: str
    type: Scalar  # Of the operands. Comparisons give BOOL.
    left: "Expr"
    right: "Expr"
    site: Site | None = None  # An integer division has one, unless its divisor is a constant other than zero.


class Unary(Node):
    operator: str
    type: Scalar
    operand: "Expr"


class Convert(Node):
    """By value, component-wise."""

    operand: "Expr"
    source: Scalar
    target: Scalar


class Conditional(Node):
    """Evaluates only the chosen side. `a && b` is `Conditional(a, b, Const(0))`."""

    condition: "Expr"  # A scalar BOOL.
    then: "Expr"
    otherwise: "Expr"


class Make(Node):
    items: tuple["Expr", ...]


class Extract(Node):
    """A component, element or field of a tuple."""

    whole: "Expr"
    index: "Expr"


class Checked(Node):
    """An index that must lie in `range(count)`: into a private array, or an inner dimension of a shared one."""

    index: "Expr"
    count: int
    name: str
    site: Site
    region: Region | None = None
    defaults: frozenset[str] = frozenset()  # As in `Const`, for `count`.


CLOCK = "the clock"  # The cause of an `Opaque` that is a time.


class Opaque(Node):
    """A value that we do not compute. Evaluates its operands, and is as uniform as they are."""

    operands: tuple["Expr", ...]
    cause: str  # Completes "depends on ...": "a floating-point value", "the result of `f`".
    varying: bool = False  # It may differ between lanes, and between executions, even with equal operands.
    undefined: bool = False  # It stands for a name that nothing defines, or follows from one.


class Callback(Node):
    """A function that the driver calls. Only the emulator runs it, so it is not among its node's children."""

    parameters: tuple[Variable, ...]
    body: list["Stmt"]
    result: "Expr"


class Computed(Opaque, kw_only=True):
    """Data that only the emulator computes. To everything else it is an `Opaque`."""

    function: Function
    type: Type
    callback: Callback | None = None


class SubgroupOp(Node):
    """Exchange between the active lanes of a subgroup.

    elect(); first(x); shuffle(x, lane), shuffle_xor(x, mask), shuffle_up(x, delta), shuffle_down(x, delta), each with
    an optional width, where a source lane out of range gives a lane its own value; any(x), all(x); ballot(x), a tuple
    of four U32; and reduce_OP(x), inclusive_OP(x), exclusive_OP(x) for the OP of a `Binary`: `reduce_+`, say.
    """

    operator: str
    type: Scalar
    operands: tuple["Expr", ...]


class TensorOp(Node):
    """Makes or changes a tensor layout or view, which is a value like any other. The first operand is the old one.

    create_layout(rank, clamp mode); block_size, dimension, stride (one value a dimension); slice (offset and span for
    each); clamp_value (its bits); create_view(rank, has dimensions, permutation...); view_dimension, view_stride;
    view_clip (four values).
    """

    operator: str
    operands: tuple["Expr", ...]


class Alignment(Struct, frozen=True):
    bytes: int
    source: str  # Who demands it, to begin a sentence's clause: "Vulkan", "`ldmatrix`", "a 16-byte access".
    is_always: bool = True  # False: the kernel may also run where nothing demands it.


class Demand(Struct, frozen=True):
    """The one kind of memory that an instruction takes."""

    space: Space
    source: str  # As in `Alignment`.
    spans_cluster: bool = False  # Another block's shared memory will do.


class Tile(Node, kw_only=True):
    """Makes an access one of a whole matrix, by unspecified lanes of the matrix's scope."""

    matrix: Matrix
    column_major: bool
    stride: "Expr"  # In units.
    unit: int  # Bits that one step of the stride stands for.
    stride_site: Site | None = None
    offset_site: Site | None = None
    stride_alignment: Alignment | None = None
    stride_covers_row: bool = False  # The API forbids a stride shorter than a row, even for loads.

    @property
    def is_fixed(self) -> bool:
        """Each lane moves the same elements whenever a matrix of this type is moved."""
        return self.matrix.product is not None or self.matrix.family == "simdgroup"


class TensorTile(Node):
    """Makes an access one of a whole matrix, addressed through a tensor layout."""

    matrix: Matrix
    layout: "Expr"
    view: "Expr | None" = None


class Rows(Struct, frozen=True):
    """Makes an access `ldmatrix` or `stmatrix`: each of the first 8 * matrices lanes gives a 16-byte row."""

    matrices: int
    transposed: bool


class Access(Node, kw_only=True):
    """Reads or writes memory. As an expression, it is the value read. `a[i] += x` is a load and a store.

    With a shape, the value is a matrix, or for `Rows` a tuple with a U32 for each 8x8 matrix.
    """

    site: Site
    context: Context | None
    kind: Literal["load", "store", "atomic"]
    region: Region | None  # None: `address` is a pointer.
    address: "Expr"  # Bytes from the region's start, computed in S64 from indices in their own types.
    type: Type  # What each lane moves; its size is the access's width. For a matrix, the element of the array.
    value: "Expr | None" = None  # What is stored.
    shape: Tile | TensorTile | Rows | None = None
    alignment: Alignment | None = None  # Of the address. None: the language guarantees it.
    demand: Demand | None = None
    indices: tuple[Site, ...] = ()  # The subscripts as written, outermost first, where it is written that way.
    # Of an atomic: a `Binary`'s, "exchange", "compare" (of an expected and a new value), or CUDA's "inc" and "dec".
    operator: str | None = None
    replaces: bool = False  # It may need no old value: an atomic store or exchange, or a load that may go unused.
    any_lane: bool = False  # The driver decides which lane makes it, so it has no cost that we can give.
    volatile: bool = False
    asynchronous: bool = False  # A store that lasts until its lane waits for it.


class Do(Node):
    """Statements inside an expression: an inlined call, `i++`."""

    body: list["Stmt"]
    result: "Expr"


Expr: TypeAlias = (
    Const
    | Read
    | Builtin
    | Argument
    | Binary
    | Unary
    | Convert
    | Conditional
    | Make
    | Extract
    | Checked
    | Opaque
    | SubgroupOp
    | TensorOp
    | Access
    | Do
)

# Statements


class Declare(Node):
    """Begins a variable's life, which lasts to the end of the innermost `If` arm, `Loop` or `Block` around it."""

    variable: Variable
    value: Expr | None = None


class Assign(Node):
    variable: Variable
    value: Expr
    path: tuple[Expr, ...] = ()  # Indices down to the part that changes.


class Evaluate(Node):
    value: Expr


class If(Node):
    condition: Expr  # A scalar BOOL.
    then: list["Stmt"]
    otherwise: list["Stmt"]
    site: Site | None = None  # The condition.


class Block(Node):
    label: Label
    body: list["Stmt"]
    is_for_quick_run: bool = False  # It shows the quick run what a `Callback` touches, and the emulator passes over it.


class Loop(Node, kw_only=True):
    """`start`, then `body` and `step` while the condition holds. For `continue`, put the body in a `Block`."""

    label: Label
    start: list["Stmt"]
    condition: Expr
    body: list["Stmt"]
    step: list["Stmt"]
    site: Site | None = None  # The condition.
    test_first: bool = True


class Leave(Node):
    """Goes to the end of the `Block` or `Loop` with this label. `Program.exit` ends the lane."""

    label: Label


class Unfenced(Struct, frozen=True):
    """Of a barrier that promises no order of shared memory, but that working code commonly counts on for one."""

    site: Site  # Its flags, or all of it.
    mended: str  # What to write there. Empty: no one edit would do.


class Barrier(Node, kw_only=True):
    site: Site
    context: Context | None
    waits: Scope  # Who waits for whom. LANE: a fence alone.
    orders: Scope  # How far it orders shared memory. LANE: not at all.
    publishes_buffers: bool = True  # False: what was stored to a buffer before it may not be seen after it.
    half: Literal["arrive", "wait"] | None = None  # Of a split barrier.
    # Which lanes it names, where the source says: a bit mask (subgroup) or a count (workgroup).
    participants: Expr | None = None
    # As in CUDA: lanes that have exited count as arrived, and whole subgroups may meet at different barriers.
    counted: bool = False
    name: Expr | None = None  # Its id, where the workgroup has several. None: the first.
    unfenced: Unfenced | None = None


class CommitCopies(Node):
    site: Site


class WaitCopies(Node):
    site: Site
    pending: Expr  # How many of the newest groups may stay in flight.


class Operation(Node, kw_only=True):
    """Something that touches no shared memory but that rules look at. Traces hold its operands' values."""

    site: Site
    context: Context | None
    subject: object  # From `ir.operations`, say.
    operands: tuple[Expr, ...] = ()
    scope: Scope = Scope.LANE  # All lanes of this scope must execute it, with equal operands.


class Assume(Node):
    """Rules out arguments for which the condition is false here."""

    condition: Expr


class Unmodelled(Node, kw_only=True):
    """Code that we cannot follow. It is reported as `incomplete-analysis` if it may matter to shared memory."""

    site: Site
    what: str  # "the call to `f`", "`mbarrier`".
    pointers: tuple[Expr, ...] = ()  # It may read and write the regions that these point into.
    anything: bool = False  # It may write any shared memory, and may be a barrier: a syntax error, a missing function.
    synchronizes: bool = False  # It orders lanes in a way that we do not model, so no race can be claimed.
    may_leave: bool = False  # It may hold a `return` or the like, so no overrun after it can be claimed.
    reported: bool = False  # The front end has told the user already.


Stmt: TypeAlias = (
    Declare
    | Assign
    | Evaluate
    | If
    | Block
    | Loop
    | Leave
    | Barrier
    | CommitCopies
    | WaitCopies
    | Operation
    | Assume
    | Unmodelled
)
