"""Stable-Baselines3's PPO, with one policy for all agents: python sb3_ppo.py [STEPS]"""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

from gridfolk.adapters.sb3 import GridfolkVecEnv

PLAYERS = 2


def team_return(model, env):
    each, _ = evaluate_policy(model, env, n_eval_episodes=2 * env.num_envs, deterministic=False)
    return PLAYERS * each


def main(steps=500_000):
    env = VecMonitor(GridfolkVecEnv("Foraging-8x8-2p-3f-v3", num_worlds=128, observation="compact"))
    model = PPO(
        "MlpPolicy", env, learning_rate=2e-3, n_steps=32, batch_size=1024, n_epochs=3, gamma=0.97, seed=0
    )
    before = team_return(model, env)
    model.learn(PLAYERS * steps)  # it counts each agent's steps
    print(f"team return: {before:.2f} before, {team_return(model, env):.2f} after")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
