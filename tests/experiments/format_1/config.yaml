format: 1
world: PredatorPrey-v0
options:
  size: 4
  predators: 1
  prey: 1
  max_steps: 6
  observation: compact
plugins: []
rewards:
  base:
    enabled: true
  shaping: []
objective:
  formula:
    predator: F player_i_caught_prey
  reward_mode: objective
  shaping_scale: 0.5
  gamma: 0.99
learner:
  predator:
    name: ippo
    gamma: 0.95
    team_reward: null
    novelty: 0.0
    init_from: null
    lr: 0.003
    lr_decay: 0.5
    hidden_layers: [4]
    share: true
    recurrent: false
    conv: null
    grad_clip: 0.5
    device: cpu
    precision: float32
    critic_lr: null
    n_steps: 4
    epochs: 1
    minibatch_size: 2048
    gae_lambda: 0.9
    clip: 0.2
    entropy_coef: 0.01
    final_entropy_coef: null
    value_coef: 0.25
    shared_trunk: true
    normalize_advantages: true
    normalize_returns: null
    return_norm_decay: 0.95
    popart: false
    actor_weight_decay: 0.0
    discount_actor: false
    greedy_eval: false
    cer: false
    cer_starts: 0.25
  prey:
    name: iql
    gamma: 0.95
    team_reward: null
    novelty: 0.0
    init_from: null
    epsilon: 1.0
    min_epsilon: 0.05
    epsilon_share: 0.5
    epsilon_decay: null
    averaging: 0.0
    cer: false
    alpha: 0.1
    alpha_power: null
    capacity: 256
steps: 32
schedule: 32
seed: 0
num_envs: 2
threads: 1
evaluation:
  episodes: 4
  checkpoints: 2
  checkpoint_episodes: 4
  max_steps: null
checkpoint_seconds: 60.0
tensorboard: false
