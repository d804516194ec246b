# Five teams that learn apart. `gridfolk crossplay` shows how their members get on with each other.
world: Foraging-6x6-2p-2f-coop-v3
options: {observation: compact}
learner: {hidden_layers: [64, 64]}
steps: 1_000_000
evaluation: {episodes: 200, checkpoints: 0}
pictures: false
sweep: {seed: [0, 1, 2, 3, 4]}
