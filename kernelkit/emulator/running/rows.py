"""The loop over threads that are neighbours along x, and all go on from one resume point.

    switch resume:
        START:  for x in row:  stops[x] = step(thread x, START)
        0:      for x in row:  stops[x] = step(thread x, 0)

In each copy the point is a constant. So LLVM keeps only the code from there to the next barrier,
and can run it for several threads at once.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kernelkit.emulator.emitting import WORD, Typed, call_compiled, intrinsic
from kernelkit.emulator.thread import ROW_MASK, START, index_words, moved, thread_field, with_fields


def row_runner(step: Any, points: int) -> Any:
    (compiled,) = step.overloads.values()

    def run_row(typing: Any, first: Any, end: Any, stops: Any, args: Any) -> Typed:
        """Run the threads from `first` to the one before threadIdx.x == end."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            context.add_linking_libs([compiled.library])
            own = [
                builder.inttoptr(thread_field(builder, values[0], name), cgutils.voidptr_t)
                for name in ("saved", "common")
            ]
            stops_data = context.make_array(stops)(context, builder, values[2]).data
            pointers = (types.voidptr, types.voidptr, types.CPointer(types.int32))
            kinds = (*pointers, first, types.int64, args)
            function = _define(context, builder.module, compiled, points, kinds)
            operands = (*own, stops_data, values[0], values[1], values[3])
            call_compiled(context, builder, function, types.none(*kinds), operands)

        return types.none(first, types.int64, stops, args), emit

    return intrinsic(run_row)


def _define(context: Any, module: Any, step: Any, points: int, kinds: tuple[Any, ...]) -> Any:
    """A function of its own, since only a parameter can be declared to overlap nothing else."""
    convention = context.call_conv
    function = ir.Function(module, convention.get_function_type(types.none, kinds), "run_row")
    function.linkage = "internal"
    for parameter in convention.get_arguments(function)[:3]:
        parameter.add_attribute("noalias")
    builder = ir.IRBuilder(function.append_basic_block())
    saved, common, stops, first, end, args = convention.decode_arguments(builder, kinds, function)
    saved, common = (builder.ptrtoint(pointer, WORD) for pointer in (saved, common))
    first = with_fields(builder, first, saved=saved, common=common)
    start, y, z = index_words(builder, first, "threadIdx")
    start, end = (builder.and_(x, WORD(ROW_MASK)) for x in (start, end))
    row = builder.sub(thread_field(builder, first, "number"), start)
    args = cgutils.unpack_tuple(builder, args, len(kinds[-1]))

    done = function.append_basic_block("done")
    switch = builder.switch(thread_field(builder, first, "resume"), done)
    for point in range(START, points):
        builder.position_at_end(case := function.append_basic_block(f"from{point}"))
        switch.add_case(point, case)
        with cgutils.for_range(builder, end, start) as loop:
            number = builder.add(row, loop.index)
            thread = moved(builder, first, [loop.index, y, z], number, WORD(point))
            stop = context.call_internal(builder, step.fndesc, step.signature, [thread, *args])
            builder.store(builder.trunc(stop, cgutils.int32_t), builder.gep(stops, [number]))
            latch = builder.block
        latch.terminator.set_metadata("llvm.loop", _one_vector_at_a_time(module))
        builder.branch(done)
    builder.position_at_end(done)
    convention.return_native_none(builder)
    return function


def _one_vector_at_a_time(module: Any) -> Any:
    """Otherwise LLVM takes four, and leaves a row of 16 threads to its scalar loop."""
    hint = module.add_metadata(["llvm.loop.interleave.count", cgutils.int32_t(1)])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, hint)  # LLVM wants a loop's metadata to begin with itself
    return loop
