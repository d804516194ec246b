"""From what the user wrote (`raw`), through its keys (`schema`), to a checked experiment (`resolve`)."""
