# Three predators learn to hunt, and are paid a little for staying close together.
world: PredatorPrey-v0
options: {predators: 3, observation: compact, max_steps: 100}
plugins: [../team_proximity.py]
rewards:
  shaping:
    - {name: team_proximity, weight: 0.5, radius: 2, applies_to: predator}
learner: {predator: {name: ippo}, prey: {name: random}}
steps: 300_000
