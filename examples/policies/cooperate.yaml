# Five teams that learn apart. `gridfolk crossplay` shows how their members get on with each other.
world: Foraging-2s-8x8-2p-2f-coop-v3
options: {observation: compact}
steps: 2_000_000
evaluation: {episodes: 200, checkpoints: 0}
pictures: false
sweep: {seed: [0, 1, 2, 3, 4]}
