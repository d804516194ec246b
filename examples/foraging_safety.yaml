# A goal with a safety clause: clear the board, and never try to load a food in vain.
world: Foraging-8x8-2p-3f-v3
objective: "!player_i_failed_load U cleared"
pictures: false
sweep:
  world: [Foraging-8x8-2p-2f-coop-v3, Foraging-8x8-2p-3f-v3]
  seed: [10, 11, 12, 13, 14]
