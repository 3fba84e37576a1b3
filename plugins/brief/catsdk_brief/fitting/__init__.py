"""Calibration: sample many-trait models of the answers, and average them into one."""
