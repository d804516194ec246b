# A config folder in PPAGE's format: a steady predator wears down a fast prey on an open field.
env:
  size: 5
  obstacle_percentage: 0
  seed: 0
  termination: {max_steps: 60}
