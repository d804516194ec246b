"""Users' own learners: they resume with their networks, and their mistakes are located."""

import numpy as np
import pytest
import torch
from small_worlds import prepare, run

from gridfolk._base.errors import PluginError
from gridfolk._base.storage import hash_arrays, load_tree, save_tree
from gridfolk.learners import Learner
from gridfolk.learners.assignment import LEARNERS

FORAGING = "Foraging-5x5-2p-1f-v3"


class Still(Learner):
    def act(self, percept, starts):
        return {"agents": np.zeros((len(starts), 2), int)}

    def learn(self, transition):
        pass

    def actor(self, num_envs, seed):
        return self.act

    def weights(self):
        return {}

    def load_weights(self, weights):
        pass


class Holder:
    def __init__(self, learner):
        self.learner, self.nets = learner, [torch.nn.Linear(2, 1), torch.nn.Linear(2, 1)]


class Neural(Still):
    def __init__(self, task, settings):
        super().__init__(task, settings)
        torch.manual_seed(task.seed_for("weights"))
        self.holder, self.group = Holder(self), task.group
        self.current, self.replay = self.holder.nets[0], []
        self.offset = torch.zeros(1, requires_grad=True)
        self.noise = torch.Generator().manual_seed(1)
        self.optimiser = torch.optim.Adam([self.offset, *torch.nn.ModuleList(self.holder.nets).parameters()])
        self.schedule = torch.optim.lr_scheduler.StepLR(self.optimiser, 2)

    def learn(self, transition):
        self.replay.append(torch.rand(2) + torch.rand(2, generator=self.noise))
        self.optimiser.zero_grad()
        (self.current(torch.stack(self.replay)) + self.offset).square().sum().backward()
        self.optimiser.step()
        self.schedule.step()
        self.current = self.holder.nets[len(self.replay) % 2]

    def weights(self):
        return {
            str(k): p.detach().numpy().copy() for k, p in enumerate(self.optimiser.param_groups[0]["params"])
        }


class OwnStateDict(Neural):
    def state_dict(self):
        return {"rest": super().state_dict(), "optimiser": self.optimiser.state_dict()}

    def load_state_dict(self, state):
        super().load_state_dict(state["rest"])
        self.optimiser.load_state_dict(state["optimiser"])


class Late(Still):
    def learn(self, transition):
        self.load_weights({"bias": self.weights()["bias"] + 1})
        self.optimiser = torch.optim.SGD(self.net.parameters())

    def weights(self):
        return {"bias": self.net.bias.detach().numpy() if hasattr(self, "net") else np.zeros(1, np.float32)}

    def load_weights(self, weights):
        self.net = torch.nn.Linear(1, 1)
        self.net.bias.data = torch.tensor(weights["bias"])


@pytest.fixture
def start(monkeypatch):
    def started(cls):
        monkeypatch.setitem(LEARNERS._entries, "mine", ("mine", cls))
        return prepare(FORAGING, "mine", 100, num_envs=4)

    return started


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("cls", [Neural, OwnStateDict])
def test_networks_optimisers_and_tensors_resume_exactly(start, cls, tmp_path):
    straight = run(start(cls), 12)
    save_tree(tmp_path / "state", straight.state_dict())
    expected = hash_arrays(run(straight, 28).learners[0].weights())
    resumed = start(cls)
    resumed.load_state_dict(load_tree(tmp_path / "state"))
    assert hash_arrays(run(resumed, 28).learners[0].weights()) == expected


def test_what_the_constructor_does_not_make_resumes_from_the_weights(start):
    state, resumed = run(start(Late), 12).state_dict(), start(Late)
    with pytest.warns(UserWarning, match="Late.optimiser is not restored"):
        resumed.load_state_dict(state)
    assert resumed.learners[0].weights()["bias"] == 3


def test_state_on_the_class_draws_a_warning(start):
    class Counting(Still):
        steps = 0

        def learn(self, transition):
            Counting.steps += 1

    with pytest.warns(UserWarning, match="Counting.steps has changed"):
        run(start(Counting), 4).state_dict()


def test_missing_methods_are_named(start):
    class Half(Learner):
        act = Still.act

    with pytest.raises(PluginError, match=r"learners\.py, line \d+: Half must define actor, learn, load_w"):
        start(Half)


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [
        ("__init__", lambda self, task, settings: 1 / 0, "Broken.__init__ raised ZeroDivisionError"),
        ("learn", lambda self, transition: {}["key"], "Broken.learn raised KeyError"),
        ("learn", lambda self: None, "cannot be called"),
        ("act", lambda self, percept, starts: np.zeros((4, 2), int), "gave ndarray, not a dict"),
        ("act", lambda self, percept, starts: {"players": 0}, r"gave actions for \['players'\]"),
        ("act", lambda self, percept, starts: {"agents": [0] * 4}, r"not integers of shape \(4, 2\)"),
        ("act", lambda self, percept, starts: {"agents": np.zeros((4, 2))}, "float64"),
        ("act", lambda self, percept, starts: {"agents": np.full((4, 2), 6)}, "the action 6"),
        ("actor", lambda self, num_envs, seed: None, "gave None, not a function"),
        ("actor", lambda self, num_envs, seed: lambda percept, starts: 1 / 0, "raised ZeroDivisionError"),
        ("actor", lambda self, num_envs, seed: lambda percept, starts: {}, "not a dict of actions"),
        ("weights", lambda self: None, "not a dict of arrays"),
        ("weights", lambda self: {"w": torch.zeros(1, requires_grad=True)}, "a NumPy array"),
        ("state_dict", lambda self: object(), "cannot store"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(start, name, method, message):
    with pytest.raises(
        PluginError, match=rf"test_users_learners\.py, line {method.__code__.co_firstlineno}: .*{message}"
    ):
        collector = run(start(type("Broken", (Still,), {name: method})), 4)
        collector.learners[0].actor(4, 0)(collector.batch.latest, np.ones(4, bool))
        collector.learners[0].weights()
        collector.state_dict()
