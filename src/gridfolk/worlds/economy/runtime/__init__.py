"""What runs those objects, alone or in a batch: one driver and one observer."""
