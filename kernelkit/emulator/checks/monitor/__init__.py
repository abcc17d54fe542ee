"""The compiled code that watches a kernel run. It is the same for all kernels, and kept on disk."""
