"""Algorithms on arrays, compiled by mypyc. Nothing here knows files, string ids or gRPC."""
