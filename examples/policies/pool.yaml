# Predators that train against a pool, beside plain self-play. compare_pool.py runs and scores it.
world: PredatorPrey-v0
options: {size: 7, predators: 2, prey: 1, max_steps: 30, observation: compact}
learner: {hidden_layers: [64, 64], n_steps: 32, minibatch_size: 2048}
steps: 2_000_000
evaluation: {episodes: 200, checkpoints: 0}
pictures: false
sweep: {seed: [0, 1, 2, 3, 4]}
variants:
  self-play: {}
  past: {policies.prey: [current, past]}
  past-and-random: {policies.prey: [current, past, random]}
