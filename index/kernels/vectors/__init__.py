"""Kernels of the document index: they fetch rows and measure them against a query."""
