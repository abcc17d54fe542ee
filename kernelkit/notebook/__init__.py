"""The `%%kernelkit` magic, and what a notebook shows.

From a cell to its report:

    magic        the entry point
    flags        the magic's line (with `pass_names` and `completion`)
    cell/        runs the body

From a report to an output:

    display      the entry point
    view         decides what is shown, as the plain data of `parts`
    graph/       draws programs, and `roofline` their costs
    static       a view as HTML
    saved_form   a view as JSON, which the explorer in labextension/ reads
    inspector/   the explorer's further tabs, whose requests come through `widget` and `live`

Apart from those, `grades` and `worksheets` put exercises in notebooks, and `saving` and `course`
extend the Jupyter server.
"""
