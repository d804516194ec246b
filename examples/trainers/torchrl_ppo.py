"""TorchRL's collector and PPO loss on a native batch. It needs TorchRL 0.13 or later.

python torchrl_ppo.py [STEPS]
"""

import itertools
import sys

import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import ExplorationType, set_exploration_type
from torchrl.modules import MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

from gridfolk.adapters.torchrl import GridfolkEnv

WORLDS, HORIZON, MINIBATCH = 256, 32, 1024


def network(env, outputs, key):
    """One MLP that all agents share."""
    inputs = env.observation_spec["agents", "observation"].shape[-1]
    mlp = MultiAgentMLP(
        inputs, outputs, env.n_agents, centralized=False, share_params=True, num_cells=[64, 64]
    )
    return TensorDictModule(mlp, in_keys=[("agents", "observation")], out_keys=[("agents", key)])


def team_return(env, policy):
    """The mean over each world's first episode."""
    with torch.no_grad(), set_exploration_type(ExplorationType.RANDOM):
        steps = env.rollout(50, policy, break_when_any_done=False)["next"]
    in_first = steps["done"].cumsum(1) == steps["done"]
    return steps["agents", "reward"].sum(-2)[in_first].sum().item() / WORLDS


def main(steps=500_000):
    torch.manual_seed(0)
    env = GridfolkEnv("Foraging-8x8-2p-3f-v3", num_envs=WORLDS, seed=0, observation="compact")
    policy = ProbabilisticActor(
        network(env, 6, "logits"),
        in_keys=[("agents", "logits")],
        out_keys=[env.action_key],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    loss = ClipPPOLoss(policy, network(env, 1, "state_value"), entropy_coeff=0.002)
    flags = {flag: ("agents", flag) for flag in ("done", "terminated")}
    loss.set_keys(reward=env.reward_key, action=env.action_key, value=("agents", "state_value"), **flags)
    loss.make_value_estimator(ValueEstimators.GAE, gamma=0.97, lmbda=0.9)
    optimizer = torch.optim.Adam(loss.parameters(), lr=2e-3)

    before = team_return(env, policy)
    frames = WORLDS * HORIZON
    collector = Collector(env, policy, frames_per_batch=frames, auto_register_policy_transforms=False)
    for rollout in itertools.islice(collector, steps // frames):
        reward = rollout["next", "agents", "reward"]
        rollout["next", "agents", "reward"] = reward.sum(-2, keepdim=True).expand_as(reward)  # team reward
        for flag in flags:  # the advantage wants the end flags in the reward's shape
            rollout["next", "agents", flag] = rollout["next", flag].unsqueeze(-1).expand_as(reward)
        with torch.no_grad():
            loss.value_estimator(rollout)
        advantage = rollout["advantage"]
        rollout["advantage"] = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        samples = rollout.exclude("next").reshape(-1)
        for _ in range(2):
            for chosen in torch.randperm(frames).split(MINIBATCH):
                terms = loss(samples[chosen])
                optimizer.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                optimizer.step()
    after = team_return(env, policy)
    collector.shutdown()
    print(f"team return: {before:.2f} before, {after:.2f} after")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
