"""One run from start to result. `loop` holds the training loop."""
