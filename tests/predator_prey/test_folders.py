import copy
import json
import shutil
from pathlib import Path

import pytest

import gridfolk
from gridfolk.cli import main
from gridfolk.compat.ppage.config_folder import _KNOWN
from gridfolk.compat.ppage.experiment import is_config_folder, translate_folder
from gridfolk.worlds.predator_prey import build_agents, build_environment, load_all_configs

EXAMPLE = Path(__file__).parents[2] / "examples" / "predator_prey" / "meadow"
PLUGIN = """
from gridfolk.worlds.predator_prey import LocalOnlyObservation, RewardFunction, register_reward

class Tip(RewardFunction):
    def compute(self, env):
        return {agent.agent_name: self.weight * self.params["coins"] for agent in env.agents}

class Blinkers(LocalOnlyObservation):
    pass

register_reward("tip", Tip)
"""
QUICK = {"episodes": 6, "evaluation.episodes": 4, "evaluation.checkpoints": 0}
pytestmark = pytest.mark.filterwarnings("error:.*yaml")


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(EXAMPLE, tmp_path / "prés et champs"))


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))


def first_rewards(folder):
    env = build_environment(load_all_configs(folder))
    env.reset()
    env._obstacle_location = []
    for agent, cell in zip(env.agents, [(0, 0), (3, 1)], strict=True):
        agent._agent_location = cell
    return env.step({})["reward"]


def test_a_folder_becomes_an_env_with_all_its_hooks(folder):
    configs = load_all_configs(folder)
    assert list(configs) == ["env", "agents", "observations", "rewards", "actions", "experiment"]
    configs["env"]["env"]["size"] = 7
    env = build_environment(copy.deepcopy(configs))
    assert (env.env.size, env.max_steps) == (7, 60)
    assert env.observation_encoder(env.reset()[0]["prey_1"], env).shape == (16,)
    # Two inner steps, four cells apart.
    assert first_rewards(folder) == {"predator_1": 2 * (-5 - 0.5 * 4), "prey_1": 0}


def test_a_folder_becomes_an_experiment(folder):
    experiment = translate_folder(folder)
    assert experiment["options"]["prey_speed"] == 2
    assert experiment["rewards"]["shaping"] == [
        {"name": "predator_distance", "weight": 0.5, "applies_to": ["predator"]}
    ]
    assert (experiment["learner"]["name"], experiment["episodes"], experiment["seed"]) == ("iql", 2000, 0)


def test_names_types_and_teams():
    sides = {
        "predators": {"count": 2, "speed": 2, "base_type": "Predator_alpha"},
        "preys": {"count": 1, "speed": 1},
    }
    agents = build_agents({"agents": {**sides, "naming": {"predator_prefix": "wolf"}}})
    assert [(a.agent_name, a.agent_type, a.agent_team, a.agent_speed) for a in agents] == [
        ("wolf_1", "predator_alpha", "predator_1", 2),
        ("wolf_2", "predator_alpha", "predator_2", 2),
        ("prey_1", "prey", "prey_1", 1),
    ]


def test_files_as_people_save_them_mean_the_same(folder):
    clean = translate_folder(folder)
    edit(folder / "env.yaml", "size: 5", "Size: '5'\n  dynamics:")
    edit(folder / "rewards.yaml", "enabled: true", "enabled: Yes\n  normalization: {enabled: no}")
    edit(folder / "experiment.yaml", "2000", "2e3")
    (folder / "actions.yaml").unlink()
    for name, renamed, encoding in (("env", "Env.YAML", "utf-16"), ("agents", "agents.yml", "utf-8-sig")):
        file = (folder / f"{name}.yaml").rename(folder / renamed)
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    assert is_config_folder(folder)
    assert translate_folder(folder) == clean


def test_which_experiment_file_is_taken(folder):
    only = (folder / "experiment.yaml").rename(folder / "experiment_iql.yaml")
    assert translate_folder(folder)["learner"]["name"] == "iql"
    (folder / "experiment_cql.yaml").write_text(only.read_text().replace("iql", "cql"))
    with pytest.raises(FileNotFoundError, match="name one of experiment_cql.yaml, experiment_iql.yaml"):
        translate_folder(folder)
    assert is_config_folder(folder / "experiment_cql.yaml")
    assert translate_folder(folder / "experiment_cql.yaml")["learner"]["name"] == "cql"
    (folder / "experiment_ours.yaml").write_text("world: PredatorPrey-v0")
    assert not is_config_folder(folder / "experiment_ours.yaml")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("env", "seed:", "sead:", r"line \d+: env.sead: unknown key.*did you mean 'seed'"),
        ("env", "max_steps: 60", "max_steps: null", "max_steps: is not set.* after 500 steps"),
        ("agents", "count: 1", "base_type: wolf, count: 1", "base_type: .* take no part in captures"),
        ("observations", "include_obstacles", "include_obstacle", "params.include_obstacle: unknown key"),
        (
            "observations",
            "  params:",
            "  per_agent: {prey: {include_walls: true}}\n  params:",
            "takes effect",
        ),
        ("rewards", "enabled: true", "enabled: true\n    step_costs: 1", "did you mean 'step_cost'"),
        ("rewards", "weight: 0.5", "weight: 0.5, radius: 2", r"line \d+: rewards.shaping.0.radius: unknown"),
        ("experiment", "  algorithm:", "  runtime: {episodes: 3}\n  algorithm:", "runtime: is left over"),
        ("experiment", "gamma", "gama", "params.gama: .*did you mean 'gamma'"),
    ],
)
def test_what_is_ignored_or_new_is_said_with_file_and_key(folder, file, old, new, message):
    edit(folder / f"{file}.yaml", old, new)
    with pytest.warns(UserWarning, match=f"{file}.yaml.*{message}") as caught:
        translate_folder(folder)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("env", "size: 5", "size: five", "env.size: must be a whole number"),
        ("env", "  size: 5\n", "", "env.size: is required"),
        ("env", "size: 5", "size: 5\n  SIZE: 6", "env.size: is given twice"),
        ("env", "size: 5", "size: 5\n  dynamics: 3", "env.dynamics: must be a mapping"),
        ("env", "size: 5", "size: 5\n  render_mode: rgb", "env.render_mode: 'rgb' is not valid"),
        ("agents", "count: 1", "count: -1", "agents.predators.count: "),
        ("observations", "type: relative", "type: relativ", "observations.type: .*did you mean 'relative'"),
        ("observations", "include_obstacles: false", "distance_type: chess", "params.distance_type: "),
        ("actions", "discrete_5", "nowhere:King", "actions.type: there is no module"),
        ("rewards", "enabled: true", "enabled: true\n  normalization: {enabled: true}", "not supported"),
        ("rewards", "predator_distance", "base", "shaping.0.name: base would be paid twice"),
        ("rewards", "applies_to: predator", "applies_to: wolves", "applies_to: no group or agent"),
        ("rewards", "rewards:", "plugins: [absent.py]\nrewards:", "plugins.0: there is no plug-in"),
        ("experiment", "name: iql", "name: jalgt", "algorithm.name: unknown learner"),
        ("experiment", "gamma: 0.9", "action_dim: 4", "action_dim: is 4, but the action space has 5"),
    ],
)
def test_mistakes_are_errors_with_file_line_and_key(folder, file, old, new, message):
    edit(folder / f"{file}.yaml", old, new)
    with pytest.raises(gridfolk.InputError, match=rf"{file}.yaml, line \d+: .*{message}"):
        translate_folder(folder)


@pytest.mark.parametrize("junk", [None, -1, 1e30, True, "a:b", "", [[]], [{"name": None}], {"x": {}}])
def test_any_value_under_any_key_gives_an_env_or_our_own_error(junk, recwarn):
    clean, refused = load_all_configs(EXAMPLE), 0
    for key in {known[:depth] for known in _KNOWN for depth in range(1, len(known) + 1)}:
        configs = copy.deepcopy(clean)
        section = configs[key[0]]
        for part in key[:-1]:
            section = section.setdefault(part, {})
        section[key[-1]] = junk
        try:
            build_environment(configs).reset()
        except gridfolk.InputError:
            refused += 1
    assert refused > 5


def test_a_missing_file_is_named(folder, capsys):
    (folder / "rewards.yaml").unlink()
    assert main(["train", str(folder), "--out", str(folder / "run")]) == 2
    assert "has no rewards.yaml" in capsys.readouterr().err


def test_per_agent_params_reach_a_single_env(folder):
    edit(folder / "observations.yaml", "  params:", "  per_agent: {prey: {include_walls: true}}\n  params:")
    with pytest.warns(UserWarning, match="takes effect"):
        seen, _ = build_environment(load_all_configs(folder)).reset()
    assert ["walls" in observation for observation in seen.values()] == [False, True]


def test_empty_shaping_and_a_disabled_base_pay_nothing(folder):
    (folder / "rewards.yaml").write_text("rewards:\n  base: {enabled: false}\n  shaping:\n")
    assert first_rewards(folder) == {"predator_1": 0, "prey_1": 0}


@pytest.mark.parametrize(
    ("head", "name"),
    [("plugins: [json.py]\nrewards:", "tip"), ("rewards:\n  plugins: json", "tip"), ("rewards:", "json:Tip")],
)
def test_plugins_come_from_the_folder_first(folder, head, name):
    (folder / "json.py").write_text(PLUGIN)
    entry = f'{{name: "{name}", weight: 2, coins: 3, applies_to: prey}}'
    (folder / "rewards.yaml").write_text(f"{head}\n  base: {{step_cost: 1}}\n  shaping: [{entry}]\n")
    assert first_rewards(folder) == {"predator_1": -2, "prey_1": 12}


def test_a_folder_with_plugins_trains_and_its_run_stands_alone(folder, tmp_path):
    (folder / "extras.py").write_text(PLUGIN)
    (folder / "observations.yaml").write_text("observations: {type: 'extras:Blinkers'}")
    edit(folder / "rewards.yaml", "name: predator_distance", "name: 'extras:Tip', coins: 1")
    gridfolk.train(folder, tmp_path / "run", overrides=QUICK, quiet=True)
    shutil.rmtree(folder)
    assert gridfolk.load_env(tmp_path / "run", trust_plugins=True).reset()[0]["prey_1"].shape == (2,)


@pytest.mark.parametrize("name", ["iql", "cql", "mixed", "dqn", "actor_critic", "a2c", "a3c"])
def test_each_of_ppages_algorithms_is_translated(folder, name):
    (folder / "experiment.yaml").write_text(f"experiment: {{algorithm: {{name: {name}}}}}")
    assert translate_folder(folder)["learner"]["name"] == name


def test_another_algorithm_gets_the_params_that_it_knows(folder):
    with pytest.warns(UserWarning, match="epsilon.*is not a key of a2c"):
        learner = translate_folder(folder, "a2c")["learner"]
    assert (learner["name"], learner["gamma"], "epsilon" in learner) == ("a2c", 0.9, False)


def test_the_example_learns_to_catch_a_random_prey(tmp_path, capsys):
    gridfolk.train(
        EXAMPLE, tmp_path, overrides={"evaluation.checkpoints": 0, "evaluation.episodes": 10}, quiet=True
    )
    assert main(["eval", str(tmp_path), "--policy", "prey=random", "--episodes", "300", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["capture_rate"] > 0.9


def test_a_misspelt_weight_is_pointed_out_with_its_line(folder):
    edit(folder / "rewards.yaml", "weight", "wieght")
    with pytest.warns(UserWarning, match=r"rewards.yaml, line \d+: .*wieght: .*did you mean 'weight'"):
        translate_folder(folder)


def test_an_empty_list_is_an_empty_section(folder):
    clean = translate_folder(folder)
    (folder / "actions.yaml").write_text("actions: {type: discrete_5, params: []}")
    assert translate_folder(folder) == clean
