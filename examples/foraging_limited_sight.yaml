# The table's two tasks with limited sight, with a wider network.
world: Foraging-2s-8x8-2p-2f-coop-v1
learner: {name: ippo, hidden_layers: [128, 128]}
steps: 20_000_000
pictures: false
sweep:
  seed: [0, 1, 2, 3, 4]
  world: [Foraging-2s-8x8-2p-2f-coop-v1, Foraging-2s-10x10-3p-3f-v1]
