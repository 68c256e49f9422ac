"""Stubs that the build generates from proto/recsvc/v1/."""
