"""Q-learning with networks and no replay buffer."""
