"""Every node of the IR: an immutable tree of pure expressions and structured statements.

Expressions           Const  Var  Dim  Load  Apply  Cast  Select  Pick
From the front end    Assign  Store  Alloc  Bind  If  While  For  Break  Continue  Return  Check
Parallel loops        Map
On the host           Launch  Transfer
In a kernel           Atomic  Barrier  Shuffle  Copy  Commit  Await
"""

from __future__ import annotations

import importlib
import itertools
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from kernelkit.arch import Arch, Dim3
from kernelkit.arch import Axis as Axis
from kernelkit.arch import Level as Level
from kernelkit.arch import Space as Space
from kernelkit.errors import Span
from kernelkit.ir.ops import Op
from kernelkit.ir.remembering import hashed_once
from kernelkit.ir.shorthand import Shorthand
from kernelkit.ir.types import INT, Number, Scalar

# Memory


@hashed_once
@dataclass(frozen=True)
class Array:
    """A name for an array. The same name in global memory is its twin on the device."""

    name: str
    dtype: np.dtype[Any]
    ndim: int
    space: Space = Space.HOST

    def at(self, space: Space) -> Array:
        return replace(self, space=space)


# Expressions. Operands already have the type that their operation works in: every cast is a node.


@hashed_once
@dataclass(frozen=True)
class Const(Shorthand):
    value: Number = field(compare=False)
    type: Scalar
    # Compare by text, which tells 0.0 from -0.0 and finds a NaN equal to itself.
    text: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", repr(self.value))


@dataclass(frozen=True)
class Filler(Const):
    """A value for outputs that lie past the edge. They are never stored, so any would do."""


@hashed_once
@dataclass(frozen=True)
class Var(Shorthand):
    name: str
    type: Scalar


@hashed_once
@dataclass(frozen=True)
class Dim(Shorthand):
    """`array.shape[axis]`"""

    array: Array
    axis: int

    @property
    def type(self) -> Scalar:
        return INT


@hashed_once
@dataclass(frozen=True)
class Load(Shorthand):
    """One element. As in Python, a negative index counts from the end."""

    array: Array
    indices: tuple[Expr, ...]

    @property
    def type(self) -> Scalar:
        return Scalar(self.array.dtype)


@hashed_once
@dataclass(frozen=True)
class Apply(Shorthand):
    op: Op
    args: tuple[Expr, ...]
    type: Scalar


@hashed_once
@dataclass(frozen=True)
class Cast(Shorthand):
    value: Expr
    type: Scalar


@hashed_once
@dataclass(frozen=True)
class Select(Shorthand):
    """`then if condition else otherwise`"""

    condition: Expr
    then: Expr
    otherwise: Expr
    type: Scalar


@hashed_once
@dataclass(frozen=True)
class Pick(Shorthand):
    """`choices[position]`, for a tuple of scalars and a position within it."""

    choices: tuple[Expr, ...]
    position: Expr
    type: Scalar


Expr: TypeAlias = Const | Var | Dim | Load | Apply | Cast | Select | Pick


@dataclass(frozen=True)
class View:
    """A row or a plane, `array[indices]`, which shares the array's memory."""

    array: Array
    indices: tuple[Expr, ...] = ()

    @property
    def ndim(self) -> int:
        return self.array.ndim - len(self.indices)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype


@dataclass(frozen=True)
class Taking:
    """One of NumPy's ways to take a view: a subscript, an attribute or a method, by its name."""

    name: str
    args: tuple[Expr | tuple[Expr | None, ...] | None, ...] = ()  # a tuple is a slice


@dataclass(frozen=True)
class Taken(View):
    """A view such as `array[1:].T`. It is only ever returned, so NumPy takes it on the host."""

    takings: tuple[Taking, ...] = ()


Result: TypeAlias = "Expr | View | tuple[Result, ...] | None"


# Loops, and where on the GPU their iterations run


@dataclass(frozen=True)
class Range:
    """Python's `range`. It is evaluated once, before the first iteration."""

    start: Expr
    stop: Expr
    step: Expr


@dataclass(frozen=True)
class Reduction:
    """A loop touches `target` only to fold values into it with `op`, so their order is free.

    The updates stay ordinary statements: run in order, the loop means what it always did.
    """

    target: Var | Array
    op: Op
    along: tuple[Var, ...] = ()  # set whenever the target improves, as the position of an argmin

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.target.dtype if isinstance(self.target, Array) else self.target.type.dtype

    @property
    def rounds(self) -> bool:
        """Whether the order shows in the result's last digits."""
        return self.dtype.kind in "fc" and self.op in (Op.ADD, Op.MUL)


class Form(Enum):
    """How a sequential loop is written out. All mean the same. The values are for the printer."""

    RANGE = "range"
    WHILE = "counted"  # with a counter of its own; the body changes no bound and has no `continue`
    UNROLLED = "unrolled"  # the body once for each index; the bounds are constants, with no jumps


# Statements

new_origin = itertools.count().__next__


@dataclass(frozen=True, kw_only=True)
class Statement:
    """`origin` survives `dataclasses.replace`, so a statement can be followed through passes."""

    span: Span | None = field(default=None, compare=False, repr=False)
    origin: int = field(default_factory=new_origin, compare=False, repr=False)
    note: str = field(default="", compare=False, repr=False)  # a comment for the emitted source

    def __str__(self) -> str:
        printing = importlib.import_module("kernelkit.ir.printing")  # late, as it imports this file
        return str(printing.block_text((self,)))


@dataclass(frozen=True)
class Assign(Statement):
    var: Var
    value: Expr


@dataclass(frozen=True)
class Store(Statement):
    array: Array
    indices: tuple[Expr, ...]
    value: Expr


@dataclass(frozen=True)
class Atomic(Store):
    """Combine `value` with the element by `op`, with no other thread in between."""

    op: Op


@dataclass(frozen=True)
class Copy(Store):
    """Move `count` neighbouring elements in one access. `value` loads the first of them.

    What an asynchronous copy moves has arrived only after a `Commit` and then an `Await`.
    """

    count: int = 1
    is_async: bool = False


@dataclass(frozen=True)
class Alloc(Statement):
    """A new array: filled with a value, a copy of a view, or left uninitialised."""

    array: Array
    shape: tuple[Expr, ...]
    fill: Expr | View | None = None
    alignment: int | None = None  # in bytes, where wide accesses need it


@dataclass(frozen=True)
class Bind(Statement):
    """Point names at other arrays, all at once: `u, new = new, u`. No element moves."""

    targets: tuple[Array, ...]
    sources: tuple[Array, ...]


@dataclass(frozen=True)
class If(Statement):
    condition: Expr
    then: Block
    otherwise: Block = ()
    is_edge: bool = field(default=False, kw_only=True)  # it only idles what lies past the end


@dataclass(frozen=True, kw_only=True)
class Guard(If):
    """An `if` that stands for a loop: of the values of `index`, it admits one whole range."""

    index: Var
    admits: Range


@dataclass(frozen=True)
class While(Statement):
    condition: Expr
    body: Block


@dataclass(frozen=True)
class For(Statement):
    """A loop that runs in order. Its index exists only inside it, and is never assigned."""

    index: Var
    range: Range
    body: Block
    promised: bool = False  # written with `prange`
    reductions: tuple[Reduction, ...] = ()
    depth: int | None = field(default=None, kw_only=True)  # it goes through one tile, this deep
    form: Form = Form.RANGE


@dataclass(frozen=True)
class Map(Statement):
    """A loop whose iterations may run in any order, or all at once.

    Each iteration has its own copy of the variables, and those of the last one survive. Only
    the targets of its reductions are common to all.
    """

    index: Var
    range: Range
    body: Block
    axis: Axis | None = None
    level: Level | None = None
    strided: bool = False  # more iterations than blocks, so each block takes several
    reductions: tuple[Reduction, ...] = ()


@dataclass(frozen=True)
class Barrier(Statement):
    """Wait for every thread of the block. Each then sees what the others have stored."""


@dataclass(frozen=True)
class Shuffle(Statement):
    """Take `value` from the thread `distance` lanes further on in the warp, if there is one."""

    var: Var
    value: Expr
    distance: Expr
    lanes: int = Arch.warp_size  # in a warp. All of them take part


@dataclass(frozen=True)
class Commit(Statement):
    """Close a group: the asynchronous copies that this thread has begun since the last one."""


@dataclass(frozen=True)
class Await(Statement):
    """Wait until no more than the `pending` latest of this thread's groups are under way."""

    pending: int = 0


@dataclass(frozen=True)
class Break(Statement):
    pass


@dataclass(frozen=True)
class Continue(Statement):
    pass


@dataclass(frozen=True)
class Return(Statement):
    """Leave the function. In a kernel, end this thread."""

    value: Result = None


@dataclass(frozen=True)
class Check(Statement):
    """Raise `error` unless the condition holds. The parts of the message are joined as text."""

    condition: Expr
    error: type[Exception]
    message: tuple[str | Expr, ...]


@dataclass(frozen=True)
class Launch(Statement):
    """Run `body` on the GPU. Variables go in by value, and only arrays come out."""

    name: str
    grid: tuple[Expr, Expr, Expr]
    block: Dim3
    body: Block
    # The iterations along x, y and z, if they are independent and each has one thread.
    counts: tuple[Expr, ...] = field(default=(), kw_only=True)
    tile: tuple[int, ...] = field(default=(), kw_only=True)  # the outputs of a block, if tiled
    unsigned: tuple[str, ...] = ()  # the arrays that it never gives a negative index


@dataclass(frozen=True)
class Transfer(Statement):
    """Copy an array to its twin in another space. `in_place` reuses the twin on the device."""

    array: Array
    to: Space
    in_place: bool = False


@dataclass(frozen=True)
class Written(Statement):
    """A line of the user's code. It is only ever shown: no pass and no emitter meets one."""

    text: str


Loop: TypeAlias = For | Map | While
Jump: TypeAlias = Break | Continue | Return
_OnTheHost: TypeAlias = Bind | Launch | Transfer
_InAKernel: TypeAlias = Barrier | Shuffle | Commit | Await
Stmt: TypeAlias = (
    Assign | Store | Alloc | If | Loop | Jump | Check | _OnTheHost | _InAKernel | Written
)
Block: TypeAlias = tuple[Stmt, ...]
