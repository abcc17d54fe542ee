"""The text that a terminal prints, and that a notebook's views are built from.

`summary` puts a report into words. It takes the emulator's counters from `counting`, the cost
model's figures from `costs`, and numbers with their units from `units`.
"""
