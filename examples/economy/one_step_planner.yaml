# The planner learns a tax schedule while the agents learn to respond to it.
world: OneStepEconomy-v0
options:
  observation: compact
  labor_cost: 0.04
  SimpleLabor: {payment_max_skill_multiplier: 10}
steps: 200_000
evaluation: {episodes: 1000, checkpoints: 0}
