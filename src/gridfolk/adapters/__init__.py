"""gridfolk worlds behind the interfaces of other libraries. Adapters hold no rules."""
