# Agents learn to gather, trade and build, with no tax.
world: GatherTradeBuild-v0
options:
  observation: compact
  PeriodicBracketTax: {disable_taxes: true}
learner: ippo
steps: 2_000_000
evaluation: {episodes: 128, checkpoints: 0}
