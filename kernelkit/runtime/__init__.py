"""Run lowered programs on a target, check them and report."""
