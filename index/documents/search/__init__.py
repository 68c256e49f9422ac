"""Answering queries from a finished index."""
