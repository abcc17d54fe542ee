"""Learn how Python loops become GPU kernels."""
