"""The facade that joins files, the store and the engine."""
