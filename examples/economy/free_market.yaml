# Phase 1 of the comparison of taxes: agents learn to gather, trade and build, with no tax.
world: GatherTradeBuild-v0
options:
  observation: compact
  PeriodicBracketTax: {disable_taxes: true}
steps: 3_000_000
evaluation: {episodes: 128, checkpoints: 0}
