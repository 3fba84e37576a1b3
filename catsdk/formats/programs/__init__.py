"""The parameter files of other programs."""
