"""The functions of `loss` on PyTorch's autograd, so that a GPU's outputs need not leave it."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from gridfolk.engine import Array
from gridfolk.learners.inputs import Fields
from gridfolk.learners.models.contract import MASKED, Loss
from gridfolk.learners.ppo.base import PpoBase


def ppo_loss(learner: PpoBase, entropy_coef: Array) -> Loss:
    group, settings = learner.group, learner.settings

    def loss(outputs: dict[str, Tensor], batch: Mapping[str, Tensor]) -> tuple[Tensor, list[float]]:
        logits, value = outputs["actor"][..., : sum(group.heads)], outputs[learner.networks[-1]][..., -1]
        mask = batch["mask"] if group.masked else None
        log_prob, entropy = _log_prob_and_entropy(logits, mask, batch["actions"], group.heads)
        log_ratio = log_prob - batch["log_prob"]
        ratio, advantage = log_ratio.exp(), batch["advantage"]
        clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
        surrogate = torch.minimum(ratio * advantage, clipped * advantage)
        terms = torch.stack([-surrogate, (value - batch["target"]).square(), entropy]).flatten(1)
        weight = (batch["counted"] / batch["counted"].sum().clamp(min=1)).flatten()
        policy_loss, value_loss, mean_entropy = means = (terms * weight).sum(1)
        total = policy_loss + settings.value_coef * value_loss - float(entropy_coef[0]) * mean_entropy
        with torch.no_grad():
            drift = torch.stack([ratio - 1 - log_ratio, (ratio - 1).abs() > settings.clip]).flatten(1)
            return total, [*means.tolist(), *(drift * weight).sum(1).tolist()]

    return Loss(learner.networks, None, autograd=loss)


def imagined_loss(learner: PpoBase) -> Loss:
    def loss(outputs: dict[str, Tensor], batch: Mapping[str, Tensor]) -> tuple[Tensor, list[float]]:
        weight, error = batch["cer_weight"], outputs[learner.networks[-1]][..., -1] - batch["cer_target"]
        mean = torch.sum(weight * error.square()) / (weight > 0).sum().clamp(min=1)
        return learner.settings.value_coef * mean, []

    return Loss(learner.networks[-1:], None, "cer_weight", "cer_", loss)


def importance(learner: PpoBase, logits: Array, step: Fields) -> Array:
    group = learner.group
    mask, actions = (
        torch.from_numpy(step["mask"]) if group.masked else None,
        torch.from_numpy(step["actions"]),
    )
    log_prob, _ = _log_prob_and_entropy(
        torch.from_numpy(logits)[..., : sum(group.heads)], mask, actions, group.heads
    )
    ratios: Array = np.exp(log_prob.numpy() - step["log_prob"])
    return ratios


def _log_prob_and_entropy(
    logits: Tensor, mask: Tensor | None, actions: Tensor, heads: tuple[int, ...]
) -> tuple[Tensor, Tensor]:
    """Sums over the heads, of shape (...), for logits and mask (..., choices) and actions (..., heads)."""
    # A softmax over a few adjacent numbers is slow, so put the samples last.
    scores = logits.reshape(-1, logits.shape[-1]).T.contiguous()
    if mask is not None:
        scores = torch.where(mask.reshape(-1, mask.shape[-1]).T.contiguous(), scores, MASKED)
    taken = actions.reshape(-1, len(heads)).T.long()
    log_prob = entropy = scores.new_zeros(())
    for head, head_scores in enumerate(scores.split(list(heads))):
        log_probs = head_scores.log_softmax(0)
        log_prob = log_prob + log_probs.gather(0, taken[head, None])[0]
        entropy = entropy - (log_probs.exp() * log_probs).sum(0)
    return log_prob.view(logits.shape[:-1]), entropy.view(logits.shape[:-1])
