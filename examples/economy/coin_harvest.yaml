# A user's scenario, written in plain Python, with the compact observation's view of nearby Coin.
world: coin-springs
plugins: [coin_harvest.py]
options: {n_agents: 4, world_size: [12, 12], episode_length: 50, observation: compact}
learner: {name: ippo, gamma: 0.9}
steps: 50_000
num_envs: 16
evaluation: {episodes: 100, checkpoints: 0}
