"""Sweeps that repeat a paper's experiments."""
