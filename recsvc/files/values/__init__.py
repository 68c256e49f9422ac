"""Cells, as people and programs write them, to typed columns."""
