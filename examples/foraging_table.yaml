# The seven tasks of Papoudakis et al. (2021), which used the v1 ids: gridfolk sweep examples/foraging_table.yaml
world: Foraging-8x8-2p-2f-coop-v1
pictures: false
variants:
  ippo: {learner: ippo, steps: 20_000_000}
  vdn: {learner: vdn, steps: 10_000_000}
sweep:
  seed: [0, 1, 2, 3, 4]
  world:
    - Foraging-8x8-2p-2f-coop-v1
    - Foraging-2s-8x8-2p-2f-coop-v1
    - Foraging-10x10-3p-3f-v1
    - Foraging-2s-10x10-3p-3f-v1
    - Foraging-15x15-3p-5f-v1
    - Foraging-15x15-4p-3f-v1
    - Foraging-15x15-4p-5f-v1
