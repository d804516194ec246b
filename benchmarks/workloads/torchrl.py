"""TorchRL over lbforaging and over gridfolk's batch: rollouts, and a plain IPPO."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import EnvBase, SerialEnv
from torchrl.envs.libs.lbforaging import LBForagingEnv
from torchrl.modules import ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

from worker import Stopwatch
from workloads.returns import TeamReturns

_ROLLOUT_STEPS = 100
_OBSERVATION, _REWARD = ("agents", "observation"), ("agents", "reward")
_END_FLAGS = {flag: ("agents", flag) for flag in ("done", "terminated")}


def gridfolk_rollout(watch: Stopwatch, world: str, num_envs: int) -> Iterator[int]:
    return _rollouts(watch, _gridfolk_env(world, num_envs))


def peer_rollout(watch: Stopwatch, world: str) -> Iterator[int]:
    return _rollouts(watch, LBForagingEnv(world))


def gridfolk_ippo(watch: Stopwatch, world: str, num_envs: int, **task: Any) -> Iterator[int]:
    while True:
        yield _ippo(watch, _gridfolk_env(world, num_envs), **task)


def peer_ippo(watch: Stopwatch, world: str, num_envs: int, **task: Any) -> Iterator[int]:
    while True:
        yield _ippo(watch, SerialEnv(num_envs, partial(LBForagingEnv, world)), **task)


def _gridfolk_env(world: str, num_envs: int) -> EnvBase:
    from gridfolk.adapters.torchrl import GridfolkEnv

    return GridfolkEnv(world, num_envs)


def _rollouts(watch: Stopwatch, env: EnvBase) -> Iterator[int]:
    """TorchRL draws the random actions inside `rollout`, so here both sides pay for them."""
    env.set_seed(0)
    while True:
        with watch:
            steps = env.rollout(_ROLLOUT_STEPS, break_when_any_done=False).numel()
        yield steps


class _Network(nn.Module):
    """One MLP for all agents, built as gridfolk builds its own: scaled inputs, and the agent's index."""

    def __init__(self, env: EnvBase, hidden_layers: list[int], outputs: int, gain: float) -> None:
        super().__init__()
        space = env.observation_spec[_OBSERVATION].space
        low, high = space.low[0], space.high[0]
        self._centre, self._reach, self._index = (low + high) / 2, (high - low) / 2, torch.eye(len(low))
        widths = [low.shape[-1] + len(low), *hidden_layers]
        hidden = [part for pair in pairwise(widths) for part in (_linear(*pair, 2**0.5), nn.ReLU())]
        self.layers = nn.Sequential(*hidden, _linear(widths[-1], outputs, gain))

    def forward(self, seen: torch.Tensor) -> torch.Tensor:
        index = self._index.expand(*seen.shape[:-1], -1)
        return self.layers(torch.cat([(seen - self._centre) / self._reach, index], -1))


def _linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def _policy_and_loss(env: EnvBase, settings: dict[str, Any]) -> tuple[ProbabilisticActor, ClipPPOLoss]:
    def module(outputs: int, gain: float, key: str) -> TensorDictModule:
        network = _Network(env, settings["hidden_layers"], outputs, gain)
        return TensorDictModule(network, [_OBSERVATION], [("agents", key)])

    policy = ProbabilisticActor(
        module(env.full_action_spec[env.action_key].n, 0.01, "logits"),
        in_keys=[("agents", "logits")],
        out_keys=[env.action_key],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    loss = ClipPPOLoss(
        policy,
        module(1, 1.0, "state_value"),
        clip_epsilon=settings["clip"],
        entropy_coeff=settings["entropy_coef"],
        critic_coeff=settings["value_coef"],
        loss_critic_type="l2",
    )
    loss.set_keys(reward=_REWARD, action=env.action_key, value=("agents", "state_value"), **_END_FLAGS)
    loss.make_value_estimator(ValueEstimators.GAE, gamma=settings["gamma"], lmbda=settings["gae_lambda"])
    return policy, loss


def _ippo(watch: Stopwatch, env: EnvBase, goal: float, settings: dict[str, Any], seed: int) -> int:
    """Train until the goal, and give the steps that it took."""
    torch.manual_seed(seed)
    env.set_seed(seed)
    worlds = env.batch_size[0]
    policy, loss = _policy_and_loss(env, settings)
    optimiser = torch.optim.Adam(loss.parameters(), lr=settings["lr"], eps=1e-5)
    frames = worlds * settings["n_steps"]
    collector = Collector(env, policy, frames_per_batch=frames, auto_register_policy_transforms=False)
    returns = TeamReturns(worlds, goal)
    with watch:
        for rollout in collector:
            for step in rollout["next"].unbind(1):
                returns.add(step[_REWARD][..., 0].numpy(), step["done"][:, 0].numpy())
            _update(loss, optimiser, _samples(loss, rollout), settings)
            if returns.reached_goal():
                break
    collector.shutdown()
    return returns.steps


@torch.no_grad()
def _samples(loss: ClipPPOLoss, rollout: TensorDict) -> TensorDict:
    after = rollout["next"]
    after[_REWARD] = after[_REWARD].mean(-2, keepdim=True).expand_as(after[_REWARD])
    for flag, each_agents in _END_FLAGS.items():
        after[each_agents] = after[flag].unsqueeze(-1).expand_as(after[_REWARD])
    advantage = loss.value_estimator(rollout)["advantage"]
    rollout["advantage"] = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    return rollout.exclude("next").reshape(-1)


def _update(
    loss: ClipPPOLoss, optimiser: torch.optim.Optimizer, samples: TensorDict, settings: dict[str, Any]
) -> None:
    agents = samples["agents"].shape[-1]
    for _ in range(settings["epochs"]):
        for chosen in torch.randperm(len(samples)).split(settings["minibatch_size"] // agents):
            terms = loss(samples[chosen])
            optimiser.zero_grad()
            (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
            nn.utils.clip_grad_norm_(loss.parameters(), settings["grad_clip"])
            optimiser.step()
