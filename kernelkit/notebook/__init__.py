"""The `%%kernelkit` magic, and what a notebook shows."""
