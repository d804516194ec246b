"""Q-learning with networks and a replay buffer."""
