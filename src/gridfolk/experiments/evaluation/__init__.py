"""Scoring policies, and the statistics of episodes and of runs."""
