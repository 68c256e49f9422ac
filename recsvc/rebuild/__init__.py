"""Rebuilds: generation + journal -> next generation."""
