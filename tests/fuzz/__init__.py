"""Differential testing: random programs, against Python. See docs/fuzzing.md."""
