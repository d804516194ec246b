# The seven tasks of Papoudakis et al. (2021), which used the v1 ids: gridfolk sweep examples/foraging_table.yaml
world: Foraging-8x8-2p-2f-coop-v1
options: {observation: compact}
learner:  # as the manual's table was measured; the defaults are several times as fast
  name: ippo
  backend: torch
  precision: auto
  hidden_layers: [128, 128]
  lr: 0.004
  n_steps: 32
  minibatch_size: 2048
steps: 2_000_000
sweep:
  seed: [0, 1, 2]
  world:
    - Foraging-8x8-2p-2f-coop-v1
    - Foraging-2s-8x8-2p-2f-coop-v1
    - Foraging-10x10-3p-3f-v1
    - Foraging-2s-10x10-3p-3f-v1
    - Foraging-15x15-3p-5f-v1
    - Foraging-15x15-4p-3f-v1
    - Foraging-15x15-4p-5f-v1
