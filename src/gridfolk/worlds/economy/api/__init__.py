"""AI Economist's objects: scenarios, components, agents, the world and its maps."""
