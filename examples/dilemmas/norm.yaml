# Selfish players with a norm. Breaking it costs 1, once an episode, which is as much as 50 apples.
world: commons_harvest__open
plugins: [apples.py]
options: {observation: compact, max_steps: 300}
objective: "G !player_i_ate_last_apple"
rewards:
  shaping:
    - {name: apples, weight: 0.02}
learner: {hidden_layers: [64, 64], epochs: 1, minibatch_size: 1024, gae_lambda: 0.95, lr: 0.002}
num_envs: 32
steps: 600_000
evaluation: {episodes: 100, checkpoints: 0}
