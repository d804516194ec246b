# Workers, firms and a planner's minimum wage: three groups, each with a learner of its own.
world: labor-market
plugins: [labor_market.py]
options:
  n_agents: {Worker: 4, Firm: 2}
  observation: compact
learner:
  name: ippo
  gamma: 1
  gae_lambda: 1
  n_steps: 6
  lr: 0.02  # for the planner, which observes nothing, so that only its biases learn
  entropy_coef: 0.1
  final_entropy_coef: 0.01
  Worker: {lr: 0.002}
  Firm: {lr: 0.002}
steps: 36_000
num_envs: 32
evaluation: {episodes: 500, checkpoints: 0}
