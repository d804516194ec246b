"""PPO, and the actor-critics that are presets of it."""
