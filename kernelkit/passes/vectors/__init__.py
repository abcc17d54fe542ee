"""The parts of vectorize.

iteration     one iteration of a loop, and how it uses each element
runs          several neighbouring iterations at once, with one wide access to each array
elementwise   a kernel with no loop, seen as one loop over its threads
operands      a thread's loads from a shared tile, in runs
conflicts     whether wider accesses would bring bank conflicts
"""
