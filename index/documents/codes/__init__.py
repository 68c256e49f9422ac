"""Compact codes that stand in for the vectors while the graph is searched."""
