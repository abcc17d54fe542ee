"""What vectorize, double-buffer, async-copy and streamline have in common, and their parts."""
