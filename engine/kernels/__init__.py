"""Numeric kernels on NumPy arrays. They simulate and count, and contain no temporal logic."""
