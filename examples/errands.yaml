# A goal in three stages, with and without counterfactual replay: gridfolk sweep examples/errands.yaml
world: Foraging-8x8-1p-1f-v3
options: {max_steps: 50}
plugins: [errands.py]
objective: "F (player_i_home & F (player_i_depot & F player_i_loaded))"
steps: 2_000_000
pictures: false
sweep:
  seed: [0, 1, 2]
  learner.name: [iql, pqn, ippo]
  learner.cer: [false, true]
