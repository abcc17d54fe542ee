"""The parts of flatten-nested."""
