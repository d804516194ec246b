import importlib
import sys

import pytest

import gridfolk
from gridfolk.cli import main
from gridfolk.plugins import registry
from gridfolk.plugins.sources import forget_module
from gridfolk.rewards import get_reward_function

TEMPLATE = """from gridfolk.rewards import RewardFunction, register_reward
{head}

class Tip(RewardFunction):
    def compute(self, env):
        return {{agent.agent_name: {value} for agent in env.agents}}

    coins = {coins}

{tail}
"""


def write(path, coins=1, head="", value="self.coins", tail='register_reward("tip", Tip)'):
    path.parent.mkdir(exist_ok=True)
    path.write_text(TEMPLATE.format(head=head, coins=coins, value=value, tail=tail))
    return path


def coins(name="tip"):
    return get_reward_function(name).coins


@pytest.mark.parametrize("name", ["tips.py", "tips"])
def test_a_file_registers_its_names_and_can_be_named_as_a_module(tmp_path, name):
    write(tmp_path / "tips.py", 4)
    gridfolk.load_plugin(name, tmp_path)
    assert (coins(), coins("tips:Tip")) == (4, 4)
    assert str(tmp_path) not in sys.path


def test_a_file_runs_again_only_when_it_has_changed(tmp_path):
    path = write(tmp_path / "tips.py")
    assert gridfolk.load_plugin(path).Tip is gridfolk.load_plugin(path).Tip
    gridfolk.load_plugin(write(path, 2))
    assert coins() == 2


@pytest.mark.parametrize("second", ["tips.py", "other_tips.py"])
def test_the_file_loaded_last_has_its_names(tmp_path, second):
    paths = write(tmp_path / "a" / "tips.py", 1), write(tmp_path / "b" / second, 2)
    for index in (0, 1, 0):
        gridfolk.load_plugin(paths[index])
        assert coins() == coins(f"{paths[index].stem}:Tip") == index + 1


def test_each_plugin_imports_the_file_beside_itself(tmp_path):
    for amount in (1, 2):
        path = write(tmp_path / str(amount) / "tips.py", "AMOUNT", "from tip_amounts import AMOUNT")
        path.with_name("tip_amounts.py").write_text(f"AMOUNT = {amount}")
        gridfolk.load_plugin(path)
        assert coins() == amount


def test_a_file_never_hides_an_installed_module(tmp_path):
    gridfolk.load_plugin(write(tmp_path / "random.py", 5))
    assert coins("random:Tip") == 5
    assert hasattr(importlib.import_module("random"), "shuffle")


def test_a_file_that_is_imported_already_is_not_run_twice(tmp_path, monkeypatch):
    path = write(tmp_path / "imported_tips.py")
    monkeypatch.syspath_prepend(tmp_path)
    assert importlib.import_module("imported_tips") is gridfolk.load_plugin(path)


def test_a_package_in_the_folder_can_be_named(tmp_path):
    write(tmp_path / "tip_jar" / "tips.py", 6)
    gridfolk.load_plugin("tip_jar.tips", tmp_path)
    assert coins("tip_jar.tips:Tip") == 6


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_may_have_any_name_and_encoding(tmp_path, encoding):
    path = write(tmp_path / "mes récompenses.PY", 7)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    gridfolk.load_plugin(path)
    assert coins() == 7


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tip.py", "did you mean 'tips.py'"),
        ("no_tips", "there is no module"),
        ("tips.txt", "no module"),
        ("a b", "neither"),
    ],
)
def test_a_missing_plugin_is_bad_input(tmp_path, name, message):
    write(tmp_path / "tips.py")
    with pytest.raises(gridfolk.InputError, match=message):
        gridfolk.load_plugin(name, tmp_path)


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        ("import no_such_package", "ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("register_reward('tip', int)", "must subclass RewardFunction"),
    ],
)
def test_a_failed_import_names_the_line_and_can_be_mended(tmp_path, head, cause):
    with pytest.raises(gridfolk.PluginError, match=f"tips.py, line 2: .*{cause}"):
        gridfolk.load_plugin(write(tmp_path / "tips.py", head=head))
    gridfolk.load_plugin(write(tmp_path / "tips.py", 8))
    assert coins() == 8


@pytest.fixture
def install(tmp_path, monkeypatch):
    def announce(target):
        (info := tmp_path / "tips-1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: tips\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[gridfolk.plugins]\ntips = {target}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(registry, "_begun", False)

    return announce


def test_an_installed_package_can_announce_a_module(tmp_path, install):
    write(tmp_path / "installed_tips.py", 9, head="import gridfolk; gridfolk.list_worlds()")
    install("installed_tips")
    assert coins() == 9


def test_an_installed_package_can_announce_a_function(tmp_path, install):
    write(tmp_path / "lazy_tips.py", 10, tail='def register(): register_reward("tip", Tip)')
    install("lazy_tips:register")
    assert coins() == 10


def test_a_broken_installed_plugin_is_named(tmp_path, install):
    write(tmp_path / "broken_tips.py", head="1 / 0")
    install("broken_tips")
    with pytest.raises(gridfolk.PluginError, match="broken_tips.py, line 2: .*installed plug-in"):
        gridfolk.list_worlds()


def test_nan_stops_a_run_and_leaves_its_last_checkpoint_whole(tmp_path, capsys):
    value = "float('nan') if env._episode_steps > 40 and agent.agent_name == 'prey_2' else 0"
    write(tmp_path / "tips.py", value=value)
    (tmp_path / "run.yaml").write_text(
        "world: PredatorPrey-v0\noptions: {observation: local_only, capture_threshold: 9}\nlearner: iql\n"
        "plugins: [tips.py]\nrewards: {shaping: [{name: tip}]}\nsteps: 1000\nnum_envs: 2\n"
        "checkpoint_seconds: 0\nevaluation: {episodes: 2, checkpoints: 0}\n"
    )
    assert main(["train", str(tmp_path / "run.yaml"), "--out", str(tmp_path / "run")]) == 1
    assert "tips.py, line 5: Tip.compute gave prey_2 nan" in capsys.readouterr().err
    assert not (tmp_path / "run" / "result.json").exists()
    observations, _ = gridfolk.load_env(tmp_path / "run", trust_plugins=True).reset()
    assert (
        gridfolk.load_policy(tmp_path / "run", trust_plugins=True)(observations).keys() == observations.keys()
    )


@pytest.mark.parametrize("imported_by_user", [False, True])
@pytest.mark.parametrize("name", ["edited_tips.py", "edited_tips"])
def test_an_edit_to_a_file_that_a_plugin_imports_takes_effect(tmp_path, monkeypatch, name, imported_by_user):
    write(tmp_path / "edited_tips.py", "AMOUNT", "from edited_middle import AMOUNT")
    (tmp_path / "edited_middle.py").write_text("from edited_amounts import AMOUNT")
    (tmp_path / "edited_amounts.py").write_text("AMOUNT = 1")
    for module in ("edited_tips", "edited_middle", "edited_amounts"):
        forget_module(module)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("edited_tips") if imported_by_user else gridfolk.load_plugin(name, tmp_path)
    assert coins() == 1
    (tmp_path / "edited_amounts.py").write_text("AMOUNT = 2")
    gridfolk.load_plugin(name, tmp_path)
    assert coins() == 2
