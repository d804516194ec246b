# Each of four players must make or find a food, and eat it. Every learner has its default settings.
world: chemistry__two_metabolic_cycles
options: {num_players: 4, max_episode_steps: 250, observation: compact}
objective: {name: Food}
learner: {name: ippo, novelty: true}
steps: 1_000_000
sweep: {seed: [0, 1, 2]}
variants:
  ippo: {}
  ippo_standard: {options.observation: structured, steps: 10_000_000}
  pqn: {learner: pqn, steps: 3_000_000}
  pr2: {learner: pr2, steps: 3_000_000}
  nash_q: {learner: nash_q, steps: 3_000_000}
