"""The gRPC server: a supervisor, its workers, and the rebuilds that it starts."""
