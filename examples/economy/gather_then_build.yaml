# Each agent must pick up wood or stone, and later build a house.
world: GatherTradeBuild-v0
options:
  observation: compact
  episode_length: 100
  PeriodicBracketTax: false
objective: "F ((player_i_gathered_wood | player_i_gathered_stone) & F player_i_built)"
learner: {name: ippo, entropy_coef: 0.01, final_entropy_coef: 0.003}
steps: 500_000
num_envs: 64
evaluation: {episodes: 256, checkpoints: 0}
