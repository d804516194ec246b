"""The back end of compiled kernels, for feed-forward networks on a CPU."""
