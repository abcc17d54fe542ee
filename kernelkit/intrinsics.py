"""The copies that numba.cuda cannot spell, as the text that a generated module defines them with.

The emitter writes these out. The emulator cannot run LLVM that is meant for a GPU, so it has its
own version of each, and uses that for a function whose code is the same as the text here. Saved
modules and lessons hold copies of these texts: a change to their code makes it refuse those.

`{name}` is the function's own name, and `{ir}` and the like are the module's names for imports.
"""

IMPORTS = {
    "ir": "llvmlite",
    "types": "numba",
    "cgutils": "numba.core",
    "intrinsic": "numba.extending",
}
DECORATOR = "@{intrinsic}(prefer_literal=True)"

POINTER_TO = """
def {name}(context, builder, kind, array, index):
    # For the intrinsics below, which write LLVM: what C calls &array[index].
    view = context.make_array(kind)(context, builder, array)
    indices = {cgutils}.unpack_tuple(builder, index)
    return {cgutils}.get_item_pointer(context, builder, kind, view, indices)
"""

TEXTS = {
    "copy_wide": """
def {name}(typing, target, to, source, start, size):
    # One load and one store move `size` bytes from source[start] on, to target[to] on.
    # Both addresses must be multiples of `size`.
    def emit(context, builder, signature, args):
        into = {pointer_to}(context, builder, target, args[0], args[1])
        outof = {pointer_to}(context, builder, source, args[2], args[3])
        n, item = size.literal_value, context.get_abi_sizeof(context.get_data_type(source.dtype))
        # With another type for the same bytes, a local array might not stay in registers.
        chunk = {ir}.VectorType({cgutils}.int32_t, n // 4) if item >= 4 else {ir}.IntType(8 * n)
        loaded = builder.load(builder.bitcast(outof, chunk.as_pointer()), align=n)
        builder.store(loaded, builder.bitcast(into, chunk.as_pointer()), align=n)

    to = {types}.UniTuple({types}.intp, target.ndim)
    start = {types}.UniTuple({types}.intp, source.ndim)
    return {types}.void(target, to, source, start, size), emit
""",
    "copy_async": """
def {name}(typing, target, to, source, start, size):
    # Begin to move `size` bytes from global source[start] on, to shared target[to] on, and go on
    # at once. Both addresses must be multiples of `size`.
    def emit(context, builder, signature, args):
        into = {pointer_to}(context, builder, target, args[0], args[1])
        outof = {pointer_to}(context, builder, source, args[2], args[3])
        into = builder.addrspacecast(into, {ir}.IntType(8).as_pointer(3))  # shared memory
        outof = builder.addrspacecast(outof, {ir}.IntType(8).as_pointer(1))  # global memory
        ends = builder.ptrtoint(into, {cgutils}.int32_t), builder.ptrtoint(outof, {cgutils}.intp_t)
        n = size.literal_value
        ptx = f"cp.async.{{'cg' if n == 16 else 'ca'}}.shared.global [$0], [$1], {{n}};"
        kind = {ir}.FunctionType({ir}.VoidType(), [ends[0].type, ends[1].type])
        builder.asm(kind, ptx, "r,l,~{{memory}}", ends, side_effect=True)

    to = {types}.UniTuple({types}.intp, target.ndim)
    start = {types}.UniTuple({types}.intp, source.ndim)
    return {types}.void(target, to, source, start, size), emit
""",
    "commit_copies": """
def {name}(typing):
    # Close a group: the asynchronous copies that this thread has begun since its last group.
    def emit(context, builder, signature, args):
        ptx = "cp.async.commit_group;"
        kind = {ir}.FunctionType({ir}.VoidType(), [])
        builder.asm(kind, ptx, "~{{memory}}", [], side_effect=True)

    return {types}.void(), emit
""",
    "wait_for_copies": """
def {name}(typing, pending):
    # Wait until all of this thread's groups have landed, but for the latest `pending`.
    def emit(context, builder, signature, args):
        ptx = f"cp.async.wait_group {{pending.literal_value}};"
        kind = {ir}.FunctionType({ir}.VoidType(), [])
        builder.asm(kind, ptx, "~{{memory}}", [], side_effect=True)

    return {types}.void(pending), emit
""",
}
