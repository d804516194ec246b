"""What every benchmark needs: the peers, processes to time them in, and tables."""
