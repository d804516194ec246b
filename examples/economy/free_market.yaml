# Phase 1 of the comparison of taxes: agents learn to gather, trade and build, with no tax.
world: GatherTradeBuild-v0
options:
  observation: compact
  PeriodicBracketTax: {disable_taxes: true}
learner: {name: ippo, precision: auto}
steps: 2_000_000
num_envs: 64
evaluation: {episodes: 128, checkpoints: 0}
