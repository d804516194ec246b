"""Many runs from one experiment, on local processes or a Ray cluster."""
