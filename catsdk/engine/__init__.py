"""Designs, the step loop and sessions. It knows nothing of files, databases or HTTP."""
