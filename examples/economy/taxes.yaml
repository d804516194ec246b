# Phase 2: the agents of free_market.yaml go on learning under a tax. compare_taxes.py runs it all.
world: GatherTradeBuild-v0
options: {observation: compact}
learner:
  name: ippo
  precision: auto
  agents: {lr: 1e-3, entropy_coef: 0.05}
steps: 1_400_000
num_envs: 64
evaluation: {episodes: 128, checkpoints: 0}
