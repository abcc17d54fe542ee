"""The host function: it copies arrays, launches kernels and calls the compiled loops."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from kernelkit.codegen.host_loops import HostLoop, host_liveness, host_loop, pieces
from kernelkit.codegen.kernels import Kernel, kernel_of
from kernelkit.codegen.lines import Line, called, quoted, tuple_text
from kernelkit.codegen.literals import dtype_text
from kernelkit.codegen.scope import Helper
from kernelkit.codegen.statements import Writer, order_of
from kernelkit.ir.aliases import family
from kernelkit.ir.arithmetic import integer
from kernelkit.ir.index_checks import checked_index
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Block,
    Dim,
    Expr,
    Launch,
    Load,
    Space,
    Stmt,
    Transfer,
    Var,
)
from kernelkit.ir.program import Program
from kernelkit.ir.walk import expressions, subexpressions

_CHECK_INDEX = Helper(
    "check_index",
    """
def {name}(name, array, index, axis=0):
    size = array.shape[axis]
    if not -size <= index < size:
        where = f"axis {{axis}} of {{name}}, which has size {{size}}"
        raise {IndexError}(f"index {{index}} is out of bounds for {{where}}")
""",
)


@dataclass
class HostWriter(Writer):
    """As it writes, it collects the kernels and the loops that the function needs."""

    program: Program
    kernels: dict[Launch, Kernel] = field(default_factory=dict)
    loops: list[HostLoop] = field(default_factory=list)

    @cached_property
    def _liveness(self) -> Liveness:
        return host_liveness(self.program.body)

    @cached_property
    def _blocks(self) -> str:
        return self.dialect.scope.fresh("blocks")

    def block(self, block: Block) -> list[Line]:
        lines: list[Line] = []
        for piece in pieces(block):
            lines += self._call(piece) if isinstance(piece, tuple) else super().block((piece,))
        return lines

    def statement(self, stmt: Stmt) -> list[Line]:
        match stmt:
            case Launch():
                return self._launch(stmt)
            case Transfer(array):
                return self.line(stmt, self._transfer(stmt), array.name)
        if checked := checked_index(stmt):
            return self.line(stmt, self._check_index(*checked))
        return super().statement(stmt)

    def line(self, stmt: Stmt, text: str, copies: str | None = None) -> list[Line]:
        # To read one element of an array on the device is a copy too.
        loads = (part for part in subexpressions(*expressions(stmt)) if isinstance(part, Load))
        fetched = (load.array.name for load in loads if load.array.space is Space.GLOBAL)
        return super().line(stmt, text, copies or next(fetched, None))

    def allocation(self, alloc: Alloc) -> str:
        scope = self.dialect.scope
        order = ['order="F"'] if order_of(alloc.array, self.program) == "F" else []
        if alloc.array.space is Space.HOST:
            return self.numpy_allocation(alloc, order)
        arguments = [self.shape(alloc.shape), f"dtype={dtype_text(alloc.array.dtype, scope)}"]
        return f"{scope['cuda']}.device_array({', '.join(arguments + order)})"

    def _check_index(self, index: Expr, axis: Dim) -> str:
        name = axis.array.name
        arguments = [quoted(name), name, self.dialect.text(index)]
        arguments += [f"axis={axis.axis}"] if axis.array.ndim > 1 else []
        return called(self.dialect.scope.helper(_CHECK_INDEX), arguments)

    def _transfer(self, transfer: Transfer) -> str:
        scope, name = self.dialect.scope, transfer.array.name
        twin = scope.twin(name)
        if transfer.to is Space.HOST:
            return f"{name}[...] = {twin}.copy_to_host()"
        source = self._contiguous(transfer.array)
        if transfer.in_place:
            return f"{twin}.copy_to_device({source})"
        return f"{twin} = {scope['cuda']}.to_device({source})"

    def _contiguous(self, array: Array) -> str:
        """The caller's arrays may have any strides. Our own are made as the device wants them."""
        program, order = self.program, order_of(array, self.program)
        names = family([array.name], program.body)
        is_ours = names.isdisjoint(input.name for input in program.inputs)
        if is_ours and len({name in program.column_major for name in names}) == 1:
            return array.name
        function = "asfortranarray" if order == "F" else "ascontiguousarray"
        return f"{self.dialect.scope['np']}.{function}({array.name})"

    def _launch(self, launch: Launch) -> list[Line]:
        dialect = self.dialect
        if launch not in self.kernels:
            self.kernels[launch] = kernel_of(launch, self.program, dialect.scope)
        kernel = self.kernels[launch]
        sizes = zip(launch.grid, launch.block, strict=True)  # the last axes go unsaid if they are 1
        axes = max((at for at, pair in enumerate(sizes, 1) if pair != (integer(1), 1)), default=1)
        grid = tuple_text([dialect.text(count) for count in launch.grid[:axes]])
        block = tuple_text([str(count) for count in launch.block[:axes]])
        lines = []
        if len(grid) > len(self._blocks):
            lines, grid = self.line(launch, f"{self._blocks} = {grid}"), self._blocks
        arguments = [
            dialect.name(each) if isinstance(each, Array) else dialect.text(each)
            for each in kernel.arguments
        ]
        return lines + self.line(launch, called(f"{kernel.spec.name}[{grid}, {block}]", arguments))

    def _call(self, loops: Block) -> list[Line]:
        loop = host_loop(loops, self.program, self._liveness, self.dialect.scope)
        self.loops.append(loop)
        targets = ", ".join(each.name for each in loop.results)
        function = f"{targets} = {loop.name}" if targets else loop.name
        text = called(function, [each.name for each in loop.parameters])
        for var in loop.results:
            if isinstance(var, Var) and not var.type.weak:  # Numba gives back Python's numbers
                text += f"\n{var.name} = {self.dialect.type_name(var.type)}({var.name})"
        return [Line(row, loops[0].span) for row in text.split("\n")] + self.block(loop.afterwards)
