"""Numba kernels: they fetch rows and do vector arithmetic, and check no bounds."""
