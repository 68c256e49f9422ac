"""recsvc."""
