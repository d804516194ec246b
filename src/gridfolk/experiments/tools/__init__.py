"""What `gridfolk list`, `play` and `bench` do."""
