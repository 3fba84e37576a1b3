"""Many examinees at once: simulation, replay and scoring of files."""
