"""Users' own modules, devices, and the settings that a run works out and records."""

import numpy as np
import pytest
import torch
from small_worlds import CORRIDOR, MATRIX, play, prepare, run, train
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import gridfolk
from gridfolk._base.errors import GridfolkError
from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.config.resolve import resolve_experiment
from gridfolk.learners.models.pytorch.network import Network

CHEMISTRY = "chemistry__two_metabolic_cycles"
SAFE_GOAL = "!player_i_failed_load U cleared"
NET = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(nn.Linear(inputs, 16), nn.Tanh(), nn.Linear(16, outputs))
"""


class Narrow(torch.nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, 1)


@pytest.mark.parametrize("name", ["ippo", "pqn"])
def test_a_users_module_is_trained_copied_and_loaded(name, tmp_path):
    (tmp_path / "my_net.py").write_text(NET)
    learner = f"{{name: {name}, network: 'my_net:Net', n_steps: 2, lr: 0.02}}"
    (tmp_path / "e.yaml").write_text(
        f"{{world: '{MATRIX}', learner: {learner}, steps: 4000, pictures: false}}"
    )
    result = gridfolk.train(tmp_path / "e.yaml", tmp_path / "run", overrides={"num_envs": 32}, quiet=True)
    assert "does not support the module my_net:Net" in result["notes"][0]
    assert (tmp_path / "run" / "my_net.py").exists()
    env, policy = gridfolk.load_env(tmp_path / "run", True), gridfolk.load_policy(tmp_path / "run", True)
    assert np.mean([list(policy(env.reset()[0]).values()) for _ in range(20)]) > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": f"{__name__}:Narrow"}, r"gave \(40, 1\), not a tensor of shape \(40, 3\)"),
        ({"network": "collections:Counter"}, "network: .* not a subclass of torch.nn.Module"),
        ({"network": "torch.nn:Tanh"}, r"Tanh\(inputs, outputs\)"),
        ({"network": "torch.nn:Linear", "recurrent": True}, "keeps no memory"),
    ],
)
def test_a_module_that_cannot_work_is_named(settings, message):
    with pytest.raises(GridfolkError, match=message):
        train(MATRIX, settings, 20)


def moved_to_gpu(network, array):
    tensor = torch.from_numpy(array)
    tensor.on_gpu = True
    return tensor


class PretendGpu(TorchFunctionMode):
    """Holds the CPU to a GPU's rules. Parameters are on it, and so is whatever names a device."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name, keywords = getattr(function, "__name__", ""), keywords or {}
        parts = tree_leaves([arguments, keywords])
        tensors = [part for part in parts if isinstance(part, torch.Tensor)]
        there = [isinstance(part, torch.nn.Parameter) or hasattr(part, "on_gpu") for part in tensors]
        if any(there):
            assert name not in ("numpy", "__array__"), "read without .cpu()"
            mixed = any(part.ndim and not moved for part, moved in zip(tensors, there, strict=True))
            assert not mixed or name in ("copy_", "__getitem__"), f"{name} mixes devices"
        result = function(*arguments, **keywords)
        if name == "cpu":
            return result.detach().clone()
        if any(there) or any(isinstance(part, torch.device) for part in parts):
            for part in tree_leaves(result):
                if isinstance(part, torch.Tensor):
                    part.on_gpu = True
        return result


@pytest.mark.parametrize(
    "settings",
    [
        {"name": "mappo", "recurrent": True, "popart": True, "actor_weight_decay": 0.1, "n_steps": 4},
        {"name": "qmix", "share": False, "averaging": 0.1, "n_steps": 4},
        {"name": "qmix", "recurrent": True, "batch_size": 16, "sequence_length": 2, "min_replay_size": 8},
    ],
    ids=str,
)
def test_no_tensor_is_made_on_the_wrong_device(settings, monkeypatch):
    monkeypatch.setattr(Network, "tensor", moved_to_gpu)
    options = {"objective": "F (player_i_a & F player_i_b)", "agents": 2}
    collector = prepare(
        CORRIDOR,
        settings | {"backend": "torch", "cer": True, "hidden_layers": [8]},
        99,
        num_envs=4,
        **options,
    )
    with PretendGpu():
        with pytest.raises(AssertionError, match="mixes devices"):
            torch.nn.Parameter(torch.ones(2)) + torch.ones(2)
        collector.load_state_dict(run(collector, 40).state_dict())
        assert not run(collector, 64).learners[0].closing_notes()
        play(collector.learners, CORRIDOR, 2, **options)


def test_steps_without_a_choice_do_not_reach_the_network():
    collector = prepare("GatherTradeBuild-v0", {"n_steps": 8, "hidden_layers": [8]}, 999, num_envs=2)
    steps = run(collector, 14).learners[1].rollout.arrays
    assert steps["valued"][:7, 0, 0].tolist() == [True] + [False] * 6
    assert steps["obs0"][0].any() and not steps["obs0"][1:].any()


def test_each_id_has_its_own_input():
    collector = prepare(CHEMISTRY, {"hidden_layers": [8]}, 99, num_envs=1, num_players=2)
    inputs, percept = collector.learners[0].inputs, collector.batch.latest
    ground = percept.obs["agents"]["ground"][0, 0]
    planes = inputs.vectors(inputs.sources(inputs.fields(percept)))[0, 0, : inputs.parts["obs1"][0]]
    assert set(planes) == {0, 1}
    by_id = planes.reshape(-1, *ground.shape)
    assert np.array_equal(np.tensordot(np.arange(len(by_id)) + 1, by_id, 1), ground)


def settled(learner, earlier=None, **more):
    experiment = {"world": "Foraging-8x8-2p-3f-v3", "learner": learner, **more}
    return resolve_experiment(read_raw_config(experiment), earlier=earlier).stored_config()["learner"]


def test_what_is_chosen_is_recorded():
    assert (settled("vdn")["backend"], settled("vdn")["replay"]) == ("native", False)
    with_replay = settled({"name": "vdn", "buffer_size": 1000})
    assert (with_replay["backend"], with_replay["replay"], with_replay["lr"]) == ("torch", True, 1e-3)
    assert settled("ippo", device="cuda")["backend"] == "torch"


@pytest.mark.parametrize(("backend", "precision"), [("auto", "float32"), ("torch", "bfloat16")])
def test_automatic_precision_does_not_cost_the_native_back_end(backend, precision, monkeypatch):
    monkeypatch.setattr("gridfolk.learners.settings.cpu_has", lambda feature: True)
    chosen = settled({"precision": "auto", "backend": backend})
    assert (chosen["backend"], chosen["precision"]) == (backend.replace("auto", "native"), precision)
    assert settled(chosen) == chosen


@pytest.mark.parametrize(
    ("learner", "objective", "novelty", "epochs"),
    [
        ("ippo", SAFE_GOAL, 1, 3),
        ("vdn", "G !player_i_failed_load & F cleared", 1, 3),
        ("a2c", SAFE_GOAL, 1, 1),
        ("ippo", "F player_i_loaded", 0, 1),
        ("ippo", "G !player_i_failed_load", 0, 1),
        ("ippo", {"formula": SAFE_GOAL, "reward_mode": "world"}, 0, 1),
        ({"name": "vdn", "replay": True}, SAFE_GOAL, 0, 1),
        ({"name": "pr2", "tabular": True}, SAFE_GOAL, 0, 1),
        ({"novelty": False, "epochs": 2}, SAFE_GOAL, 0, 2),
    ],
)
def test_a_goal_that_can_be_failed_has_its_own_defaults(learner, objective, novelty, epochs):
    chosen = settled(learner, objective=objective)
    assert (chosen["novelty"], chosen["epochs"]) == (novelty, epochs)
    assert settled(chosen, objective=objective) == chosen


def test_a_run_of_the_first_release_keeps_the_defaults_that_have_changed():
    stored = {"name": "vdn", "gamma": 0.95, "epsilon_share": 0.5, "novelty": 0.0, "hidden_layers": [128, 128]}
    assert settled("vdn", {"learner": stored}, objective=SAFE_GOAL).items() >= stored.items()


def test_defaults_follow_the_board_however_it_is_named():
    larger = {"field_size": [15, 15], "players": 4, "sight": 15}
    assert settled("ippo", options=larger) == settled("ippo", world="Foraging-15x15-4p-3f-v3")


@pytest.mark.slow
def test_the_defaults_meet_a_goal_with_a_safety_clause(tmp_path):
    experiment = {"world": "Foraging-8x8-2p-2f-coop-v3", "objective": SAFE_GOAL, "pictures": False}
    assert gridfolk.train(experiment, tmp_path, quiet=True)["evaluation"]["satisfaction"]["joint"] > 0.85


@pytest.mark.parametrize("name", ["ippo", "vdn"])
def test_a_run_of_the_first_release_keeps_its_ways_however_often_it_is_extended(name, tmp_path):
    first = {"learner": {"name": name, "lr": 1e-3, "hidden_layers": [128, 128]}}
    once = settled(name, first)
    assert (once["backend"], once["one_hot_ids"], once["skip_forced_steps"]) == ("torch", False, False)
    assert once.get("replay", True) and once["hidden_layers"] == [128, 128] and once["lr"] == 1e-3
    assert settled(name, {"learner": once}) == once

    (tmp_path / "config.yaml").write_text(str(first))
    follower = settled({"name": name, "init_from": str(tmp_path)})
    assert (
        follower["hidden_layers"] == [128, 128]
        and not follower["one_hot_ids"]
        and follower.get("replay", True)
    )


def test_what_needs_the_built_in_last_layer_is_refused_beside_a_users_network(tmp_path):
    experiment = {"world": "Foraging-5x5-2p-1f-v3", "learner": {"name": "a2c", "network": "torch.nn:Linear"}}
    with pytest.raises(gridfolk.InputError, match="with network, set popart: false"):
        gridfolk.train(experiment, out=tmp_path / "run")
