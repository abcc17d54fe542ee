"""The text that a terminal prints, and that a notebook's views are built from.

Read in this order:

    summary   a report: its verdict, its findings and its times
    steps     the table of passes
    counting  the emulator's counters
    costs     the cost model's figures
    units     numbers with their units
"""
