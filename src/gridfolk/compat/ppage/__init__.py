"""PPAGE's trainers and config folders."""
