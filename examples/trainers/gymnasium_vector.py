"""A plain actor-critic on `gymnasium.make_vec`'s native batch: python gymnasium_vector.py [STEPS]"""

import sys

import gymnasium
import numpy as np
import torch
from torch import nn

WORLDS, HORIZON, GAMMA = 128, 8, 0.97


def act(network, observations):
    """Each agent's policy, sampled action and value, all (agents, worlds)."""
    outputs = network(torch.from_numpy(np.stack(observations)))
    policy = torch.distributions.Categorical(logits=outputs[..., :-1])
    return policy, policy.sample(), outputs[..., -1]


def team_return(envs, network):
    observations, _ = envs.reset()
    total, playing = 0.0, np.ones(WORLDS, bool)
    while playing.any():
        observations, rewards, terminated, truncated, _ = envs.step(
            tuple(act(network, observations)[1].numpy())
        )
        total += rewards[playing].sum()
        playing &= ~(terminated | truncated)
    return total / WORLDS


def main(steps=1_000_000):
    torch.manual_seed(0)
    envs = gymnasium.make_vec(
        "gridfolk:gridfolk/Foraging-8x8-2p-3f-v3",
        WORLDS,
        autoreset_mode="SameStep",
        observation="compact",
        seed=0,
    )
    inputs, actions = envs.single_observation_space[0].shape[0], envs.single_action_space[0].n
    network = nn.Sequential(
        nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, actions + 1)
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)
    before = team_return(envs, network)
    observations, _ = envs.reset()
    for _ in range(steps // (WORLDS * HORIZON)):
        rollout = []
        for _ in range(HORIZON):
            policy, action, value = act(network, observations)
            observations, rewards, terminated, truncated, _ = envs.step(tuple(action.numpy()))
            # For brevity the step limit counts as an end; info["final_obs"] holds what to bootstrap from.
            going_on = torch.from_numpy(~(terminated | truncated))
            rollout.append((policy, action, value, torch.from_numpy(rewards.sum(axis=1)).float(), going_on))
        target, loss = act(network, observations)[2].detach(), 0.0
        for policy, action, value, team_reward, going_on in reversed(rollout):
            target = team_reward + GAMMA * going_on * target
            advantage = target - value
            loss += (
                advantage**2 - advantage.detach() * policy.log_prob(action) - 0.001 * policy.entropy()
            ).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"team return: {before:.2f} before, {team_return(envs, network):.2f} after")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
