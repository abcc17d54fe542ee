"""Copy an array only when the other side is about to use it.

    for t in range(steps):                 copy u to the device
        copy u to the device       ->      for t in range(steps):
        launch step                            launch step
        copy u to the host                 copy u to the host

The pass removes the copies around each launch, and then walks through the host's code, knowing
where each array is current. Legal because every use is preceded by a copy if its side is stale.

When names trade arrays (`u, new = new, u`), their twins on the device trade in step. So two names
for one array are also two names for one twin, and a write through either reaches both.
The parts of this pass are in `transfers`.
"""

from __future__ import annotations

from dataclasses import replace

from kernelkit.errors import Refusal
from kernelkit.ir.aliases import Aliases, family, written_inputs
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Block, For, Launch, Stmt, Transfer, While
from kernelkit.ir.printing import listed
from kernelkit.ir.program import Program
from kernelkit.ir.walk import assigned, contains, rewrite, statements
from kernelkit.options import Options
from kernelkit.passes.common.trees import every
from kernelkit.passes.step import Rewrite
from kernelkit.passes.transfers.outputs import traded_names, with_holders
from kernelkit.passes.transfers.placing import DEVICE, HOST, Placer, is_cpu_loop, on_device
from kernelkit.passes.transfers.residence import Residence


def place_transfers(program: Program, options: Options) -> Rewrite:
    if not contains(program.body, Launch):
        raise Refusal("nothing runs on the device")
    tracked = family(on_device(program.body), program.body) - _untraceable(program.body)

    def without_copy(stmt: Stmt) -> Block:
        return () if isinstance(stmt, Transfer) and stmt.array.name in tracked else (stmt,)

    changed = tracked & written_inputs(program).keys()
    outputs = [array for array in program.input_arrays if array.name in changed]
    body, holders = with_holders(rewrite(program.body, without_copy), outputs, Names.of(program))
    liveness, aliases = Liveness.of(body), Aliases.of(body)
    placer = Placer(family(tracked, body), traded_names(body), holders, liveness, aliases)
    start = {array: Residence() for array in program.input_arrays if array.name in tracked}
    placed, end = placer.block(body, start)
    placed += placer.fetch(end, placer.outputs(end), HOST, body[-1])[0]
    return Rewrite(replace(program, body=placed), _reason(placed))


def _untraceable(block: Block) -> frozenset[str]:
    """Twins cannot trade in step inside a CPU loop, so these keep their copies at each launch."""
    loops = tuple(stmt for stmt in statements(block) if is_cpu_loop(stmt))
    return family(assigned(loops).keys() & traded_names(block), block)


def _reason(body: Block) -> str:
    copies = list(every(Transfer, body))
    up, down = ({c.array.name: None for c in copies if c.to is to} for to in (DEVICE, HOST))
    loops = tuple(stmt for stmt in statements(body) if isinstance(stmt, For | While))
    repeated = {stmt.array.name: None for stmt in every(Transfer, loops)}
    ways = [
        f"{listed(names)} to the {to}" for names, to in ((up, "device"), (down, "host")) if names
    ]
    lines = [f"copies {'; '.join(ways) or 'no whole array'}"]
    if repeated:
        lines.append(f"The host needs {listed(repeated)} between launches, so a loop holds copies.")
    elif contains(loops, Launch):
        lines.append("The arrays stay on the device while the host's loop runs.")
    why = "An array is copied only when the other side is about to use it, and its copy is stale."
    return "\n".join([*lines, why])
