# Each of four players must make or find a food, and eat it.
world: chemistry__two_metabolic_cycles
options: {num_players: 4, max_episode_steps: 250, observation: compact}
objective: {name: Food}
learner: {name: ippo, novelty: true, precision: auto}
steps: 1_000_000
num_envs: 128
evaluation: {checkpoints: 10}
sweep: {seed: [0, 1, 2]}
