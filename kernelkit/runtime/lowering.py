"""A function after all the passes: what each one did, and the source that came of it."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from kernelkit.analysis.model.cost import Cost
from kernelkit.arch import Arch
from kernelkit.codegen.emit import emit
from kernelkit.codegen.literals import is_spellable
from kernelkit.codegen.module import Module, require_readable
from kernelkit.errors import TargetError
from kernelkit.frontend.mirrors import resident
from kernelkit.frontend.outside import sizes_of
from kernelkit.frontend.translate import Translation
from kernelkit.ir.aliases import written_inputs
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.nodes import Launch, Shuffle, Store
from kernelkit.ir.program import Program
from kernelkit.ir.walk import contains, rewrite
from kernelkit.options import Options
from kernelkit.passes import expand_arrays
from kernelkit.passes.costing import with_costs
from kernelkit.passes.own import applied_own, building_on
from kernelkit.passes.pipeline import PIPELINE, run_passes
from kernelkit.passes.step import Step
from kernelkit.runtime.devices.targets import with_arch

if TYPE_CHECKING:
    from kernelkit.codegen.toolchain import Resources


@dataclass(frozen=True)
class Recipe:
    """What it takes to lower the same call again. It holds none of the caller's arrays."""

    options: Options
    constants: Mapping[str, Any]  # the globals, as far as the source spells them out
    sizes: Sizes
    expanded: frozenset[int]  # the loops that whole-array statements became
    written: str  # the code as the user has it, if there are such loops


@dataclass(frozen=True, repr=False, eq=False)
class Lowering:
    """`source` is a numba.cuda module that stands alone, and `steps` tell how it came about."""

    source: str
    steps: tuple[Step, ...]
    arch: Arch
    module: Module  # what runs: `source`, but for the values of globals, which each call sets
    written: Mapping[str, Store]  # the input arrays that may change, each with a store that does it
    recipe: Recipe
    origins: Mapping[int, int]  # by line of `source`, the statement of `program` that it spells

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def original(self) -> Program:
        """The program before the first pass."""
        first = self.steps[0]
        return first.after if first.name == expand_arrays.NAME else first.before

    @property
    def program(self) -> Program:
        """The program after the last pass."""
        return self.steps[-1].after

    @property
    def cost(self) -> Cost:
        """What the kernels will do at this call's sizes, by a model. This runs nothing."""
        return self.steps[-1].cost

    def ptx(self) -> str:
        """The kernels in NVIDIA's portable assembly. This needs no GPU."""
        return str(_toolchain(self).ptx(self.module, self.arch))

    def sass(self) -> str:
        """The kernels' machine code, as `nvdisasm -c` prints it. This needs no GPU."""
        return str(_toolchain(self).sass(self.module, self.arch))

    def resources(self) -> dict[str, Resources]:
        """The registers, shared bytes and spills of each kernel. This needs no GPU."""
        return dict(_toolchain(self).resources(self.module, self.arch))

    def __repr__(self) -> str:
        return str(importlib.import_module("kernelkit.runtime.wording.steps").lowering_text(self))

    def _repr_mimebundle_(self, **_: object) -> object:
        return importlib.import_module("kernelkit.notebook.display").lowering_bundle(self)


def lower(translation: Translation, options: Options) -> Lowering:
    program = translation.program
    constants = _constants(program, translation.values)
    recipe = Recipe(options, constants, program.sizes, translation.expanded, translation.written)
    options = with_arch(options)
    steps = run_passes(program, options)
    with building_on(steps, "the emitter"):
        module = emit(steps[-1].after, constants)
    require_readable(module)
    written = written_inputs(program)
    if applied_own(steps):
        written = {**written_inputs(steps[-1].after), **written}
    if translation.expanded:
        first = expand_arrays.expansion_step(program, translation.written, translation.expanded)
        steps = with_costs((first, *steps), options, program.sizes)
    return Lowering(module.source, steps, options.limits, module, written, recipe, module.origins)


def lowered_again(lowering: Lowering, options: Options) -> Lowering:
    """The same call, with other options."""
    recipe = lowering.recipe
    program = replace(lowering.original, sizes=recipe.sizes)
    translation = Translation(program, recipe.constants, (), recipe.expanded, recipe.written)
    return lower(translation, options)


def without_passes(lowering: Lowering) -> Options:
    """Options with which a program runs on the CPU as it stands, every loop in order."""
    return Options("emulator", lowering.arch, skip=frozenset(PIPELINE))


def _constants(program: Program, values: Mapping[str, Any]) -> dict[str, Any]:
    def kept(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        return value.copy("K") if is_spellable(value) and not resident(value) else np.empty(0)

    return {each.name: kept(values[each.name]) for each in program.inputs if each.is_global}


def may_stray(lowering: Lowering) -> bool:
    """map-to-grid keeps kernels inside their arrays. A user's pass after it may undo that."""
    return any(contains(step.after.body, Launch) for step in applied_own(lowering.steps))


def step_named(lowering: Lowering, name: str) -> Step:
    """That pass's step. If the pipeline lacks the pass, a step that says so."""
    reason = (
        "it is not in the pipeline. A list is the whole pipeline: to keep the built-in passes, "
        "put `...` in it."
    )
    absent = Step(name, False, reason, lowering.original, lowering.original)
    return next((step for step in lowering.steps if step.name == name), absent)


def own_loops(lowering: Lowering) -> Program:
    """The original without the loops that NumPy runs for Python, which take it little time."""
    program, expanded = lowering.original, lowering.recipe.expanded
    body = rewrite(program.body, lambda stmt: () if stmt.origin in expanded else (stmt,))
    return replace(program, body=body)


def refreshed(lowering: Lowering, values: Mapping[str, Any]) -> Lowering:
    """An earlier call's lowering, with a source that shows the globals' present values."""
    if not lowering.module.captured:
        return lowering
    constants = _constants(lowering.original, values)
    present = emit(lowering.program, constants)
    if present.source == lowering.source:
        return lowering
    recipe = replace(lowering.recipe, constants=constants)
    return replace(lowering, source=present.source, recipe=recipe, origins=present.origins)


def recosted(lowering: Lowering, values: Mapping[str, Any], options: Options) -> Lowering:
    """An earlier call's lowering, with the costs of this call's sizes."""
    sizes = sizes_of(lowering.original.inputs, values)
    if sizes == lowering.original.sizes:
        return lowering
    steps = with_costs(lowering.steps, replace(options, arch=lowering.arch), sizes)
    return replace(lowering, steps=steps, recipe=replace(lowering.recipe, sizes=sizes))


def require_cuda_warps(lowering: Lowering) -> None:
    """Only shuffles depend on the width of a warp for their result."""
    arch = lowering.arch
    if not arch.has_cuda_warps and contains(lowering.program.body, Shuffle):
        raise TargetError(
            f"{lowering.name} shuffles within warps of {arch.warp_size} lanes, which would be "
            f"wrong on NVIDIA's cards, whose warps have {Arch.warp_size}. Run it with "
            "target='emulator', or use reduce='tree', or leave warp_size as it is."
        )


def _toolchain(lowering: Lowering) -> Any:
    require_cuda_warps(lowering)
    # Loaded on demand, so that `import kernelkit` needs no CUDA toolkit.
    return importlib.import_module("kernelkit.codegen.toolchain")
