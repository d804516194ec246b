# Selfish and shared rewards, and a norm: gridfolk sweep examples/dilemmas/compare.yaml --out runs/dilemmas
world: commons_harvest__open
plugins: [apples.py]
options: {observation: compact, max_steps: 300}
learner: {hidden_layers: [64, 64], epochs: 1, minibatch_size: 1024, gae_lambda: 0.95}
num_envs: 32
steps: 2_000_000
evaluation: {episodes: 200, checkpoints: 0}
pictures: false
sweep: {seed: [0, 1, 2]}
variants:
  clean-up-random: {world: clean_up, learner: random, steps: 9600}
  clean-up-selfish: {world: clean_up}
  clean-up-shared: {world: clean_up, learner.team_reward: true}
  # Random play almost never grows an apple, so a first stage pays for trying things out.
  clean-up-selfish-staged: &staged
    world: clean_up
    stages:
      explore: {steps: 800_000, learner.novelty: true, learner.lr_decay: 0}
      earn: {steps: 1_200_000}
  clean-up-shared-staged: {<<: *staged, learner.team_reward: true}
  commons-random: {learner: random, steps: 9600}
  commons-selfish: {}
  commons-shared: {learner.team_reward: true}
  # Breaking the norm costs 1, once an episode, which is as much as 50 apples.
  commons-norm:
    objective: "G !player_i_ate_last_apple"
    rewards.shaping: [{name: apples, weight: 0.02}]
