"""The registry of worlds, plug-in loading, and `Batch`, which joins a world, rewards and monitors."""
