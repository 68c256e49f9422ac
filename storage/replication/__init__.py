"""A store's way to its replicas: a publisher writes it to an object store, and each mirror reads it from there."""
