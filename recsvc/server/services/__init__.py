"""The three services. They only convert: the engine checks and does everything."""
