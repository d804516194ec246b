"""The choice between the back ends."""

import platform
from typing import TypeVar

from gridfolk._base.errors import InputError
from gridfolk.engine import PLAIN, cpu_has
from gridfolk.learners.contract import Learner, Task, Unused
from gridfolk.learners.inputs import Encoder, Inputs
from gridfolk.learners.models.contract import Adam, Model, NetworkSpec
from gridfolk.learners.models.native.model import NativeModel
from gridfolk.learners.settings import NeuralSettings

_Settings = TypeVar("_Settings", bound=NeuralSettings)


def group_encoder(task: Task, settings: NeuralSettings, kind: type[Encoder] = Encoder) -> Encoder:
    return kind(task.batch, task.group, settings.share and settings.agent_index, settings.one_hot_ids)


def needs_torch(task: Task, settings: NeuralSettings) -> str | None:
    """What the native back end lacks for these settings, if anything."""
    maps = group_encoder(task, settings).layout.maps if len(task.groups) == 1 else ()
    features = {
        "a replay buffer": settings.uses_replay,
        f"the module {settings.network}": settings.network is not None,
        f"device: {settings.device}": settings.device != "cpu",
        "a GRU": settings.recurrent,
        "convolutions": any(found.pixels if settings.conv is None else settings.conv for found in maps),
        "precision: bfloat16": settings.precision == "bfloat16",
    }
    return next((feature for feature, needed in features.items() if needed), None)


def settle_network(task: Task, settings: _Settings) -> _Settings:
    """The settings with `backend` and `precision` worked out."""
    feature = needs_torch(task, settings)
    if settings.backend == "native" and feature:
        raise InputError(f"native does not support {feature}; use torch, or auto", ["backend"])
    if settings.backend == "auto":
        settings = settings.model_copy(update={"backend": "torch" if feature or _slow_here() else "native"})
    return settings.with_precision(settings.backend == "torch")


def backend_notes(learner: Learner) -> list[str]:
    if learner.settings.backend == "native":
        return [f"the native back end is very slow {reason}" for reason in [_slow_here()] if reason]
    if feature := needs_torch(learner.task, learner.settings):
        return [f"trains on PyTorch (backend: torch), as the native back end does not support {feature}"]
    reasons = [_slow_here()]
    return [
        f"trains on PyTorch (backend: torch), as the native back end is slow {why}" for why in reasons if why
    ]


def make_model(learner: Learner, specs: dict[str, NetworkSpec], adam: Adam) -> Model:
    if learner.settings.backend == "native":
        return NativeModel(specs, learner.settings, adam, learner.task.threads)
    from gridfolk.learners.models.pytorch.model import TorchModel

    return TorchModel(specs, learner.settings, adam)


def _slow_here() -> str | None:
    if PLAIN:
        return "with Numba in plain mode"
    if platform.machine().lower() in ("x86_64", "amd64") and not cpu_has("fma"):
        return "on a processor without FMA instructions"
    return None


def unused_network_settings(inputs: Inputs, deciders: int, settings: NeuralSettings) -> Unused:
    yield "one_hot_ids", not inputs.has_id_planes, "the input holds no plane of ids"
    yield "share agent_index", deciders == 1, "one network decides either way"
    yield "agent_index", not settings.share, "share is off"
    yield "conv", not inputs.layout.maps, "the input holds no map"
    yield "hidden_layers conv", settings.network is not None, "network takes the place of the layers"
