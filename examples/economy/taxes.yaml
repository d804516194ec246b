# The curriculum of Zheng et al. (2020): agents learn with no tax, and then go on under each of four policies.
# compare_taxes.py runs this sweep, checks what agents gain by deviating, and draws the figures.
world: GatherTradeBuild-v0
options: {observation: compact}
learner:
  name: ippo
  gamma: 0.99
  minibatch_size: 1024
  agents: {n_steps: 32, lr: 1e-3, entropy_coef: 0.1, final_entropy_coef: 0.01}
num_envs: 128
evaluation: {episodes: 256, checkpoints: 0}
stages:
  untaxed:
    steps: 20_000_000
    options.PeriodicBracketTax.disable_taxes: true
    options.energy_warmup_constant: 5%
    learner.agents: {n_steps: 32, lr: 1.5e-3, entropy_coef: 0.15, final_entropy_coef: 0.05}
  taxed: {steps: 20_000_000}
sweep: {seed: [0, 1, 2]}
variants:
  free_market:
    stages.taxed.options.PeriodicBracketTax: {disable_taxes: true}
  US_federal:
    stages.taxed.options.anticipate_taxes: true  # or a discount of 0.99 would hide a third of each tax
    stages.taxed.options.PeriodicBracketTax:
      {tax_model: us-federal-single-filer-2018-scaled, tax_annealing_schedule: [0%, 10%]}
  Saez:
    stages.taxed.options.anticipate_taxes: true
    stages.taxed.options.PeriodicBracketTax: {tax_model: saez, tax_annealing_schedule: [0%, 10%]}
    stages.taxed.options.pool_saez_samples: true
  learned_planner:
    stages.taxed.options.anticipate_taxes: true
    stages.taxed.options.PeriodicBracketTax: {tax_annealing_schedule: [0%, 10%]}
    stages.taxed.learner.planner:
      {gae_lambda: 0.5, n_steps: 200, epochs: 4, lr: 1e-3, entropy_coef: 0.2, final_entropy_coef: 0.005}
