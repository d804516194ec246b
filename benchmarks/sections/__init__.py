"""One module for each part of docs/performance.md. Its `measure(bench)` gives that part's tables."""
