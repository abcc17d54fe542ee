"""The types that an exercise's functions take and give."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Inputs = dict[str, Any]  # an answer's arguments, in order
Complaint = str | None  # what a `check` finds wrong
