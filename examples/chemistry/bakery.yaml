# A reaction graph of one's own: carry flour to an oven, and eat the bread that it becomes.
# gridfolk train examples/chemistry/bakery.yaml --out runs/bakery
world: chemistry__two_metabolic_cycles
options:
  num_players: 2
  max_episode_steps: 60
  observation: compact
  substrate:
    size: [5, 7]
    compounds:
      mill: {ground: 0.05, color: [120, 90, 60], shape: house}
      oven: {color: [200, 60, 30], shape: house}
      flour: {ground: 0.02, vesicle: 0.9, color: [235, 225, 190]}
      bread: {vesicle: 0.5, color: [190, 130, 50], shape: square}
    reactions:
      Grind: {reactants: [mill, empty], products: [mill, flour]}
      Bake: {reactants: [flour, oven], products: [bread, oven]}
      Eat: {reactants: [bread], products: [empty], reward: 1, agent_atoms: [ate]}
    molecules:
      mill: [[1, 1], [3, 1]]
      flour: [[0, 1], [4, 1]]
      oven: [[1, 5], [3, 5]]
objective: "F player_i_ate"
learner: {name: ippo, novelty: true}
num_envs: 128
steps: 400_000
