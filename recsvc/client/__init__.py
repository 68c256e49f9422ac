"""The gRPC client. It imports neither the index nor the storage, and Arrow only to write."""
