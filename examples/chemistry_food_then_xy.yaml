# Each of four players must eat a food, and later take part in an XY reaction. The map has just enough for all.
world: chemistry__two_metabolic_cycles
options: {num_players: 4, max_episode_steps: 250, observation: compact}
objective: {name: FoodThenXY}
learner:
  name: ippo
  novelty: true  # nothing else pays for carrying an x or a y, without which the goal is never met
  gamma: 0.995
  gae_lambda: 0.95
  n_steps: 64
  minibatch_size: 4096
  entropy_coef: 0.03
  final_entropy_coef: 0.01
  precision: auto
steps: 20_000_000
num_envs: 512
sweep: {seed: [0, 1, 2]}
