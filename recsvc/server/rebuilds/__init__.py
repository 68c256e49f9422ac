"""When rebuilds start, and where they run."""
