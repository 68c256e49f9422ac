"""Turning text into vectors. Needs the `text` extra once a model is loaded."""
