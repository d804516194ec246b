# gridfolk train examples/dilemmas/selfish.yaml world=clean_up learner.team_reward=true --out runs/shared
world: commons_harvest__open
options: {observation: compact, max_steps: 300}
learner: {hidden_layers: [64, 64], epochs: 1, minibatch_size: 1024, gae_lambda: 0.95, lr: 0.002}
num_envs: 32
steps: 600_000
evaluation: {episodes: 100, checkpoints: 0}
