"""Run folders: their files, resuming them, and loading their policies."""
