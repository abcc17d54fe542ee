"""One run of a lowering's source.

Every run, in order:

    execute     calls the emitted host function
    overlap     first refuses arrays that share memory in a way that the passes did not foresee
    recording   stands in for `numba.cuda`, and notes each launch and transfer
    locating    moves an error to the user's own line

A run for a report also has:

    copies      copies of the arguments, so that its outcome can be thrown away
    sanitizing  the emulator's checks of each launch, told on the user's lines
    supervisor  the budget for those checks, and the progress bar of `launch_bar`
    replay      one block run again for a view, on the inputs that `keeping` holds
"""
