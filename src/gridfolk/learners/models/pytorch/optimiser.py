"""One gradient step, as every PyTorch learner takes it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from gridfolk._base.trees import Tree
from gridfolk.learners.models.contract import diverged
from gridfolk.learners.settings import NeuralSettings

_LARGE_BLOCK_BYTES = 30 * 2**20


class Optimiser:
    """Adam or AdamW over some networks, each with its learning rate, with decay and gradient clipping."""

    def __init__(
        self,
        algorithm: Callable[..., torch.optim.Optimizer],
        networks: Sequence[torch.nn.Module],
        rates: Iterable[float],
        settings: NeuralSettings,
        **options: Any,
    ) -> None:
        self._algorithm, self._networks, self._options = algorithm, networks, options
        self._rates, self._settings = list(rates), settings

    @property
    def has_stepped(self) -> bool:
        return "_torch" in vars(self) and bool(self._torch.state)

    def step(self, loss: torch.Tensor, progress: float) -> None:
        """`progress` is the share of the schedule that is done."""
        self._torch.zero_grad()
        loss.backward()
        parameters = [parameter for group in self._torch.param_groups for parameter in group["params"]]
        norm = torch.nn.utils.clip_grad_norm_(parameters, self._settings.grad_clip, foreach=True)
        if not (norm.isfinite() and loss.isfinite()):
            raise diverged(loss.item())
        for group, rate in zip(self._torch.param_groups, self._rates, strict=False):
            group["lr"] = rate * self._settings.rate_share(progress)
        self._torch.step()

    def state_dict(self) -> Tree:
        moments = self._torch.state_dict()["state"] if self.has_stepped else {}
        return {
            str(index): {name: value.detach().cpu().numpy().copy() for name, value in saved.items()}
            for index, saved in moments.items()
        }

    def load_state_dict(self, state: Tree) -> None:
        vars(self).pop("_torch", None)
        if state:
            moments = {
                int(index): {name: torch.tensor(value) for name, value in saved.items()}
                for index, saved in state.items()
            }
            self._torch.load_state_dict({**self._torch.state_dict(), "state": moments})

    @cached_property
    def _torch(self) -> torch.optim.Optimizer:
        """Made late, because a first optimiser takes seconds to import and loading a policy needs none."""
        # Freeing one large block teaches glibc to keep such memory, so updates stop faulting it in anew.
        np.empty(_LARGE_BLOCK_BYTES, np.uint8)
        groups = [{"params": network.parameters()} for network in self._networks]
        return self._algorithm(groups, fused=True, **self._options)
