experiment:
  algorithm:
    name: iql
    params:
      episodes: 2000
      gamma: 0.9
      epsilon: 0.8
      epsilon_decay: 0.998
