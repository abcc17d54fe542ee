"""The speed goals. Each is a ratio of two times taken in one run: uv run python -m benchmarks"""
