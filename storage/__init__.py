"""Everything that knows LMDB or the bytes on disk."""
