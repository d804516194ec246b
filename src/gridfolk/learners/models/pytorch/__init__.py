"""The back end for GPUs, convolutions, GRUs and users' own networks."""
