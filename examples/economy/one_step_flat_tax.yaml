# Agents learn how many hours to work under a flat tax of 30%. one_step.py compares that with theory.
world: OneStepEconomy-v0
options:
  observation: compact
  labor_cost: 0.04
  SimpleLabor: {payment_max_skill_multiplier: 10}
  PeriodicBracketTax:
    tax_model: fixed-bracket-rates
    fixed_bracket_rates: [0.3, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3]
steps: 120_000
evaluation: {episodes: 1000, checkpoints: 0}
