# Each player must help to load some food, and the board must then be cleared, so neither can ride free.
world: Foraging-8x8-2p-3f-v3
options: {observation: compact}
objective:
  formula: "F (player_i_loaded_ever & cleared)"
  reward_mode: shaped
steps: 1_000_000
