import numpy as np
import pytest
from experiments.tiny import CHASE, FORAGING, write

from gridfolk import InputError
from gridfolk.engine.simulation import Simulation
from gridfolk.experiments.config.overrides import LEARNER_ALIASES, parse_overrides
from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.config.resolve import resolve_experiment
from gridfolk.learners.assignment import _BUILT_IN, LEARNERS
from gridfolk.objectives import compile as compile_formula

SHAPED = {"rewards": {"shaping": [{"name": "survival"}, {"name": "a.b:Term", "weight": 2}]}}


def resolved(experiment, **overrides):
    return resolve_experiment(read_raw_config(experiment).with_overrides(overrides)).stored_config()


def overridden(data, *arguments):
    return read_raw_config(data).with_overrides(parse_overrides(arguments)).data


def test_only_the_world_is_required():
    config = resolved({"world": "Foraging-8x8-2p-3f-v3"})
    assert (config["learner"]["name"], config["steps"], config["seed"]) == ("ippo", 2_000_000, 0)
    assert (config["threads"], config["checkpoint_seconds"]) == (1, 60)
    assert config["evaluation"] == {
        "episodes": 1000,
        "checkpoints": 20,
        "checkpoint_episodes": 100,
        "max_steps": None,
    }


def test_a_short_run_gets_few_worlds_and_a_cheap_evaluation():
    config = resolved({"world": "PredatorPrey-v0", "steps": 40_000})
    assert config["num_envs"] == 8
    assert config["evaluation"] == {
        "episodes": 80,
        "checkpoints": 2,
        "checkpoint_episodes": 10,
        "max_steps": None,
    }


def test_a_resolved_config_resolves_to_itself():
    config = resolved(
        {**CHASE, "objective": "F player_i_caught_prey", "learner": {"predator": "dqn", "prey": "random"}}
    )
    assert resolved(config) == config


def test_a_messy_file_resolves_like_the_clean_one(tmp_path):
    clean = """
        world: PredatorPrey-v0
        options: {size: 8, observation: compact}
        rewards: {base: {enabled: false}, shaping: [{name: survival, weight: 0.5}]}
        learner: {name: ippo, lr: 0.001, share: true}
        steps: 2000000
        seed: 3
    """
    messy = """
        World: predatorprey-V0
        options: {Size: "8", observation: compact}
        plugins:
        objective:
        evaluation:
        sweep:
        REWARDS: {Base: {enabled: no}, shaping: [{Name: Survival, weight: "0.5"}]}
        learner: {name: IPPO, LR: 1e-3, share: Yes}
        steps: 2e6
        seed: "3"
    """
    assert resolved(write(tmp_path / "a b/é.yaml", messy)) == resolved(write(tmp_path / "clean.yaml", clean))


@pytest.mark.parametrize("blank", [None, [], {}])
def test_an_empty_section_means_its_default_however_it_is_written(blank):
    clean = {"world": "PredatorPrey-v0", "learner": "random"}
    keys = (
        "options",
        "plugins",
        "rewards",
        "objective",
        "seed",
        "threads",
        "evaluation",
        "sweep",
        "variants",
    )
    assert resolved(clean | dict.fromkeys(keys, blank)) == resolved(clean)
    assert resolved(clean | {"rewards": {"shaping": blank}}) == resolved(clean)


def test_planning_builds_one_world_however_many_will_train(monkeypatch):
    counts, build = [], Simulation.__init__

    def counting(self, world, count, **more):
        counts.append(count)
        build(self, world, count, **more)

    monkeypatch.setattr(Simulation, "__init__", counting)
    assert resolved({**FORAGING, "learner": "random", "num_envs": 5000})["num_envs"] == 5000
    assert counts == [1]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("stpes: 5", "line 2: stpes: unknown key; did you mean 'steps'"),
        ("steps: true", "line 2: steps: must be a whole number"),
        ("steps: 0", "line 2: steps: must be greater than or equal to 1"),
        ("steps: 5\nepisodes: 5", "line 3: episodes: give steps or episodes, not both"),
        ("checkpoint_seconds: .nan", "line 2: checkpoint_seconds: must be a finite number"),
        ("options:\n  sihgt: 2", "line 3: options.sihgt: unknown key; did you mean 'sight'"),
        ("options:\n  seed: 2", "line 3: options.seed: belongs at the top level"),
        ("learner:\n  name: ipo", "line 3: learner.name: unknown learner 'ipo'; did you mean 'ippo'"),
        ("learner:\n  agents:\n    lr: -1", "line 4: learner.agents.lr: must be greater than 0"),
        ("learner:\n  name: dqn\n  agents: ippo", "line 3: learner.name: applies to no group"),
        ("rewards:\n  shaping:\n    - name: nope", "line 4: rewards.shaping.0.*unknown reward 'nope'"),
        ("objective: F player_i_lodaed", "line 2: objective.*player_i_loaded"),
        ("plugins:\n  - absent.py", "line 3: plugins.0: there is no plug-in .*absent.py"),
        ("evaluation: {episodes: 1e9}", "line 2: evaluation.episodes: must be less than"),
        ("num_envs: 2e7", "line 2: num_envs: must be less than or equal to 262144"),
        ("num_envs: 1e5\noptions: {field_size: [900, 900]}", "line 2: num_envs: .*would take"),
        ("options:\n  reward: {}", "line 3: options.reward: unknown key; did you mean 'rewards'"),
        ("device: gpu", "line 2: device: must be cpu, cuda or cuda:N"),
        ("sweep: {seed: []}", "line 2: sweep.seed: must have at least 1 item, not 0$"),
        ("format: 2", "line 2: format: is 2, and this gridfolk reads format 1"),
    ],
)
def test_a_mistake_names_the_file_the_line_the_key_and_the_cause(tmp_path, lines, message):
    with pytest.raises(InputError, match=f"e.yaml, {message}"):
        resolved(write(tmp_path / "e.yaml", f"world: Foraging-8x8-2p-3f-v3\n{lines}\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("world:Foraging", "holds only 'world:Foraging'"),
        ("seed: 1", "world: is required"),
        ("seed: 1\nworld: Foraging-9999x9999-2p-3f-v3", "line 2: options.field_size.0: must be less"),
        ("seed: 1\nworld: PredatorPray-v0", "line 2: world: .*did you mean 'PredatorPrey-v0'"),
        ("seed: 1\nworld: Foraging-8x8-2p-v3\noptions: {sight: 2}", "line 2: world: "),
    ],
)
def test_an_experiment_needs_a_known_world(tmp_path, text, message):
    with pytest.raises(InputError, match=f"e.yaml.*{message}"):
        resolved(write(tmp_path / "e.yaml", text))


def test_a_mistake_in_an_override_is_not_blamed_on_the_file(tmp_path):
    path = write(tmp_path / "e.yaml", "world: Foraging-8x8-2p-3f-v3\nlearner: {lr: 0.1}\n")
    with pytest.raises(InputError, match="^command line: learner.lr: must be a finite number"):
        resolved(path, **{"learner.lr": "fast"})


@pytest.mark.parametrize(
    ("data", "arguments", "expected"),
    [
        ({}, ["learner.lr=1e-3"], {"learner": {"lr": 0.001}}),
        ({"Learner": {"LR": 1}}, ["learner.lr=2"], {"learner": {"lr": 2}}),
        (
            {"learner": {"prey": {"Actor_Learning_Rate": 1}}},
            ["learner.lr=2"],
            {"learner": {"prey": {}, "lr": 2}},
        ),
        (
            {"learner": {"prey": {"device": "cuda"}}},
            ["device=cpu"],
            {"learner": {"prey": {}}, "device": "cpu"},
        ),
        ({"options": {"episode_length": 1}}, ["options.max_steps=2"], {"options": {"max_steps": 2}}),
        (
            {"rewards": {"base": {"step_cost": 1}}},
            ["options.step_cost=2"],
            {"rewards": {"base": {}}, "options": {"step_cost": 2}},
        ),
        ({"seed": 5}, ["seed=null"], {"seed": None}),
        ({"learner": "dqn"}, ["learner.lr=2"], {"learner": {"name": "dqn", "lr": 2}}),
        ({}, ["learner.lr=2", "learner=dqn"], {"learner": {"name": "dqn", "lr": 2}}),
        ({"learner": {"learning_rate": 1}}, ["learner.lr=2"], {"learner": {"lr": 2}}),
        ({"learner": {"prey": {"lr": 1}}}, ["learner.lr=2"], {"learner": {"prey": {}, "lr": 2}}),
        ({}, ["learner.prey.lr=1", "learner.lr=2"], {"learner": {"prey": {"lr": 1}, "lr": 2}}),
        (
            {"objective": "F a"},
            ["objective.designer=G b"],
            {"objective": {"formula": "F a", "designer": "G b"}},
        ),
        ({"objective": "F a"}, ["objective.name=Food"], {"objective": {"name": "Food"}}),
        ({}, ["objective=!a U b"], {"objective": "!a U b"}),
        ({}, ["options.size=[3, 4]", "tensorboard=yes"], {"options": {"size": [3, 4]}, "tensorboard": True}),
        ({"episodes": 5, "schedule": 5}, ["steps=2e3"], {"steps": 2000}),
    ],
)
def test_a_dotted_key_takes_effect_whatever_form_the_file_has(data, arguments, expected):
    assert overridden(data, *arguments) == expected


@pytest.mark.parametrize(("item", "index"), [("survival", 0), ("SURVIVAL", 0), ("1", 1), ("a.b:Term", 1)])
def test_a_list_item_goes_by_its_name_or_index(item, index):
    assert overridden(SHAPED, f"rewards.shaping.{item}.weight=0")["rewards"]["shaping"][index]["weight"] == 0
    assert SHAPED["rewards"]["shaping"][index].get("weight") != 0


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        (
            "rewards.shaping.survivl.weight=0",
            "rewards.shaping: has no item 'survivl'; did you mean 'survival'",
        ),
        ("rewards.shaping.2.weight=0", "has no item '2'"),
        ("rewards.shaping.0.name.x=0", "is 'survival', which has no keys"),
        ("learner..lr=1", "is not a dotted key"),
        ("steps", "is not of the form key=value"),
        ("options.size=[3", "options.size, line 1: not valid YAML"),
    ],
)
def test_a_bad_override_is_refused(argument, message):
    with pytest.raises(InputError, match=message):
        overridden(SHAPED, argument)


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        ({}, ["seed="], "seed: has no value"),
        ({}, ["seed=1", "SEED=2"], "SEED: is given twice"),
        ({}, ["options={size: 1, Size: 2}"], "options.Size: is given twice"),
        ({}, ["steps=1", "episodes=2"], "steps: is set again"),
        ({}, ["learner=dqn", "learner.name=iql"], "learner: is set again"),
        ({}, ["options.step_cost=1", "rewards.base.step_cost=2"], "options.step_cost: is set again"),
        (SHAPED, ["rewards.shaping.0.weight=1", "rewards.shaping.survival.weight=2"], "is set again"),
        ({"Seed": None, "seed": 1}, [], "seed: is given twice"),
        ({"learner": {"prey": {"lr": 1, "LR": 2}}}, [], "learner.prey.LR: is given twice"),
        ({"options": {"step_cost": 1}, "rewards": {"base": {"step_cost": 2}}}, [], "is the same setting"),
        ({"sweep": {"lerner.lr": [1]}}, [], "lerner: unknown key; did you mean 'learner'"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(data, arguments, message):
    with pytest.raises(InputError, match=message):
        overridden(data, *arguments)


def test_a_users_arguments_keep_their_case():
    data = {"rewards": {"shaping": [{"name": "mine", "K": 1, "k": 2}]}}
    assert overridden(data, "rewards.shaping.mine.k=3")["rewards"]["shaping"] == [
        {"name": "mine", "K": 1, "k": 3}
    ]


def test_overrides_know_every_alias_of_the_built_in_learners():
    for name in _BUILT_IN:
        assert LEARNERS.get(name).Settings.aliases.items() <= LEARNER_ALIASES.items()


def test_the_top_level_device_is_a_default_for_learners_that_have_one():
    learner = {"predator": {"name": "ippo", "device": "cpu"}, "prey": "dqn"}
    by_group = resolved(CHASE, learner=learner, device="CUDA")["learner"]
    assert (by_group["predator"]["device"], by_group["prey"]["device"]) == ("cpu", "cuda")
    assert "device" not in resolved(CHASE, learner="random", device="cuda")["learner"]


def test_a_dict_may_hold_python_values_that_have_a_written_form():
    config = resolved({**FORAGING, "seed": np.int64(4), "objective": compile_formula("F player_i_loaded")})
    assert (config["seed"], config["objective"]["formula"]) == (4, "F player_i_loaded")
    with pytest.raises(InputError, match="options.sight: .*cannot be written to config.yaml"):
        resolved({**FORAGING, "options": {"sight": object()}})


def test_a_sweep_and_its_variants_are_read_and_left_out_of_the_run():
    experiment = {**FORAGING, "sweep": {"seed": [0, 1], "learner.name": "dqn"}, "variants": {"plain": None}}
    experiment = resolve_experiment(read_raw_config(experiment))
    assert (experiment.config.sweep, experiment.config.variants) == (
        {"seed": [0, 1], "learner.name": ["dqn"]},
        {"plain": {}},
    )
    assert experiment.stored_config().keys().isdisjoint({"sweep", "variants"})


def test_a_config_folder_takes_another_learner_and_keeps_earlier_overrides(tmp_path):
    files = {
        "env": "{size: 5, obstacle_percentage: 0, termination: {max_steps: 9}}",
        "agents": "{predators: {count: 1, speed: 1, stamina: 9}, preys: {count: 1, speed: 1, stamina: 9}}",
        "observations": "{type: local_radius}",
        "rewards": "{base: {enabled: true}}",
        "experiment": "{algorithm: {name: iql, params: {episodes: 7, epsilon: 0.5, gamma: 0.8}}}",
    }
    for name, keys in files.items():
        write(tmp_path / f"{name}.yaml", f"{name}: {keys}")
    with pytest.warns(UserWarning, match="epsilon"):
        source = (
            read_raw_config(tmp_path).with_overrides({"steps": 50}).with_overrides({"learner.name": "a2c"})
        )
    config = resolve_experiment(source).stored_config()
    assert (config["learner"]["name"], config["learner"]["gamma"], config["steps"]) == ("a2c", 0.8, 50)
