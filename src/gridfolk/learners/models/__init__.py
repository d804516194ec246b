"""The networks that neural learners share, and their optimiser."""
