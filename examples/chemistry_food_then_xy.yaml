# Each of four players must eat a food, and later take part in an XY reaction. The map has just enough for all.
world: chemistry__two_metabolic_cycles
options: {num_players: 4, max_episode_steps: 250, observation: compact}
objective: {name: FoodThenXY}
learner: {name: ippo, novelty: true}  # nothing else pays for carrying an x or a y, without which the goal is never met
steps: 16_000_000
sweep: {seed: [0, 1, 2]}
variants:
  ippo: {}
  pqn:
    steps: 12_000_000
    learner:
      name: pqn
      novelty: true
      hidden_layers: [128, 128]
      action_gap: 0.5
      reward_multiplier: 4
      epsilon_share: 0.1
      eval_epsilon: 0.05
  ippo_standard: {options.observation: structured, steps: 10_000_000}
