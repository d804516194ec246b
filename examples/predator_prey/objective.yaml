# Each predator must make a capture of its own within 28 steps. Random play manages it one time in four.
world: PredatorPrey-v0
options: {observation: compact, size: 14, prey: 4, capture_threshold: 4, max_steps: 28}
objective:
  formula: {predator: F player_i_caught_prey}
learner: {predator: {name: ippo}, prey: {name: random}}
steps: 600_000
