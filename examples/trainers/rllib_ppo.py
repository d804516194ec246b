"""RLlib's PPO through PettingZoo: sh without_network.sh python rllib_ppo.py [STEPS]

Starting Ray contacts addresses beyond this machine, so this script runs only where there is no network.
"""

import socket
import sys

import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env

import gridfolk

BATCH = 1000


def foraging(config):
    return ParallelPettingZooEnv(
        gridfolk.make("Foraging-5x5-2p-1f-ind-v3", observation="compact", max_steps=8)
    )


def main(steps=20_000):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("This machine has a network. Run the script through without_network.sh.")
    ray.init(num_cpus=1, num_gpus=0, resources={"TPU": 0}, include_dashboard=False, object_store_memory=10**8)
    register_env("foraging", foraging)
    algorithm = (
        PPOConfig()
        .environment("foraging")
        .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *args, **kwargs: "shared")
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[64, 64]))
        .training(lr=3e-3, gamma=0.9, train_batch_size_per_learner=BATCH, minibatch_size=250, num_epochs=4)
        .debugging(seed=0)
        .build_algo()
    )
    returns = [algorithm.train()["env_runners"]["episode_return_mean"] for _ in range(steps // BATCH)]
    ray.shutdown()
    print(f"team return: {returns[0]:.2f} before, {returns[-1]:.2f} after")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
