"""The document index: HNSW over 8-bit codes, with an exact rerank."""
