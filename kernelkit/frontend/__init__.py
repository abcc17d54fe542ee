"""From Python source to the IR, with NumPy's types. `translate` is the way in."""
