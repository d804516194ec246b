"""The built-in world families. Each loads when it is asked for."""
