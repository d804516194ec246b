import json
import shutil

import pytest
from experiments.tiny import CHASE, contents, rows, train, train_until

import gridfolk
from gridfolk import InputError
from gridfolk._base.storage import load_tree
from gridfolk._base.yaml import load_yaml
from gridfolk.cli import main
from gridfolk.experiments import sweep
from gridfolk.experiments.reports.groups import group_runs
from gridfolk.experiments.reports.runs import find_runs
from gridfolk.experiments.reports.scores import training_curves

STAGES = {
    "easy": {"steps": 400, "policies.prey": "random", "options.max_steps": 8},
    "both": {"steps": 240, "learner.alpha": 0.3},
    "hard": {"steps": 320, "policies.prey": "past"},
}
CURRICULUM = {**CHASE, "learner": "iql", "stages": STAGES}


def timeless(result):
    stages = {name: timeless(stage) for name, stage in result.get("stages", {}).items()}
    return {**result, "wall_seconds": 0, "stages": stages}


def keys_of(folder, part):
    return load_tree(folder / "policy.safetensors")[part]["weights"]["keys"].tolist()


def test_stages_share_one_folder_one_curve_and_their_weights(run):
    result = train(CURRICULUM, run)
    assert [(name, stage["steps"]) for name, stage in result["stages"].items()] == [
        ("easy", 400),
        ("both", 240),
        ("hard", 320),
    ]
    assert result["stages"]["hard"] == {key: value for key, value in result.items() if key != "stages"}
    steps = [int(row["step"]) for row in rows(run)]
    assert steps == list(range(8, 961, 8))
    assert [row["stage"] for row in rows(run)] == ["0"] * 50 + ["1"] * 30 + ["2"] * 40
    easy, both = run / "stages/0_easy", run / "stages/1_both"
    assert set(keys_of(easy, 0)) < set(keys_of(both, 0)) < set(keys_of(run, 0))
    assert keys_of(run, 1) == keys_of(both, 1)
    assert "starts fresh" in result["stages"]["both"]["notes"][0]
    assert gridfolk.evaluate(run) == result["evaluation"]


def test_a_staged_run_resumes_repeats_and_extends(tmp_path):
    straight = train(CURRICULUM, "straight")
    stopped = tmp_path / "stopped"
    train_until(200, CURRICULUM, stopped)
    for step in (400, 500, 800):
        answer = gridfolk.train(stopped, callback=lambda row, step=step: row["step"] >= step, quiet=True)
        assert answer is None and rows(stopped)[-1]["step"] == str(step + -step % 8)
    assert timeless(train(CURRICULUM, stopped)) == timeless(straight)
    assert rows(stopped) == rows(tmp_path / "straight")
    assert timeless(train("straight/config.yaml", "again")) == timeless(straight)
    assert train(CURRICULUM, stopped, {"stages.hard.steps": 400})["steps"] == 400
    assert rows(stopped)[-1]["step"] == "1040"
    before = contents(stopped)
    with pytest.raises(InputError, match="stages.easy.steps: was 400, is now 480"):
        train(CURRICULUM, stopped, {"stages.hard.steps": 400, "stages.easy.steps": 480})
    assert contents(stopped) == before


def test_only_the_first_stage_starts_from_init_from(run):
    train({**CHASE, "learner": "iql"}, "first", seed=5)
    train(CURRICULUM, run, {"learner.init_from": "first"})
    assert set(keys_of(run / "stages/1_both", 0)) < set(keys_of(run, 0))
    shutil.rmtree("first")
    assert train(run / "config.yaml", "again")["policy_sha256"] == train(run, run)["policy_sha256"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"stages.hard.options.predators": 2}, r"stages.hard: predator cannot go on .* observations"),
        ({"stages.hard.options.actions": "cross"}, "its actions were"),
        ({"stages.hard.learner": "cql"}, "stages.hard: the stored policy does not fit"),
        ({"stages.hard.options.sise": 4}, "sise: unknown key"),
        ({"stages.hard.sweep.seed": [1]}, "cannot differ between the stages"),
        ({"stages.hard": 5}, "stages.hard: must be a mapping"),
        ({"steps": 80}, "steps: has no effect, as every stage sets it; write stages.hard.steps"),
    ],
)
def test_stages_that_cannot_work_are_refused_before_training(run, keys, message):
    with pytest.raises(InputError, match=message):
        train(CURRICULUM, run, keys)
    assert not run.exists()


def test_a_stages_plugins_need_trust(run, tmp_path):
    (tmp_path / "mine.py").write_text("")
    train(CURRICULUM, run, {"stages.easy.plugins": "mine.py"})
    for attempt in (lambda: gridfolk.evaluate(run), lambda: train(CHASE, "next", policies={"prey": run})):
        with pytest.raises(InputError, match="mine.py.*--trust-plugins"):
            attempt()


def test_a_sweep_trains_common_first_stages_once(tmp_path):
    swept = {**CURRICULUM, "sweep": {"stages.hard.learner.alpha": [0.2, 0.4], "seed": [0, 1]}}
    results = [run.result for run in sweep(swept, "swept", workers=2, quiet=True)]
    # A stage that was copied has the very same timing.
    assert results[0]["stages"]["both"] == results[2]["stages"]["both"] != results[1]["stages"]["both"]
    alone = train(CURRICULUM, "alone", {"stages.hard.learner.alpha": 0.4})
    assert timeless(results[2]) == timeless(alone)


def test_sweep_trains_one_run_by_its_index(tmp_path, capsys):
    file = tmp_path / "swept.yaml"
    file.write_text(json.dumps({**CURRICULUM, "sweep": {"stages.hard.learner.alpha": [0.2, 0.4]}}))
    assert main(["sweep", str(file), "--list"]) == 0
    names = [f"stages.hard.learner.alpha={alpha}/seed_0" for alpha in (0.2, 0.4)]
    assert capsys.readouterr().out.splitlines() == [f"0 {names[0]}", f"1 {names[1]}"]
    assert main(["sweep", str(file), "--index", "2"]) == 2
    out = tmp_path / "runs/swept"
    assert main(["sweep", str(file), "--index", "1"]) == 0
    assert [(out / name / "result.json").exists() for name in names] == [False, True]
    for keys in (["--index", "1"], []):
        assert main(["sweep", str(file), *keys]) == 0
        assert [run["folder"] for run in json.loads((out / "sweep.json").read_text())["runs"]] == names
    first, second = (json.loads((out / name / "result.json").read_text())["stages"] for name in names)
    assert first["easy"] == second["easy"] and first["hard"] != second["hard"]


def test_the_callback_gets_each_row_once(run):
    got = []
    gridfolk.train({**CHASE, "learner": "iql"}, run, callback=got.append, quiet=True)
    assert [{name: str(cell) for name, cell in row.items() if name[:5] != "time/"} for row in got] == [
        {name: cell for name, cell in row.items() if cell} for row in rows(run)
    ]


@pytest.mark.parametrize("num_envs", [2, 4])
def test_the_tax_cap_follows_the_stage_whatever_num_envs_is(run, num_envs):
    tax = "options.PeriodicBracketTax"
    stages = {
        "free": {f"{tax}.disable_taxes": True},
        "taxed": {f"{tax}.tax_annealing_schedule": ["0%", "200%"]},
    }
    rates = {"tax_model": "fixed-bracket-rates", "fixed_bracket_rates": [1.0] * 7}
    experiment = {"world": "OneStepEconomy-v0", "options": {"PeriodicBracketTax": rates}, "learner": "random"}
    result = train(experiment, run, steps=160, num_envs=num_envs, stages=stages)
    schedule = load_yaml(run / "config.yaml").data["options"]["PeriodicBracketTax"]["tax_annealing_schedule"]
    assert schedule == [80 / num_envs, num_envs / 160]
    assert result["evaluation"]["metrics"]["PeriodicTax/avg_bracket_rate/510"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"PeriodicBracketTax": {"tax_annealing_schedule": ["50%", "10%"]}}, "starts and stops rising"),
        ({"PeriodicBracketTax": {"tax_annealing_schedule": [0, "10%"]}}, "percentages throughout"),
        ({"energy_warmup_constant": "10%", "energy_warmup_method": "auto"}, "only steps that pay"),
    ],
)
def test_a_bad_share_of_a_stage_is_refused(run, options, message):
    with pytest.raises(ValueError, match=message):
        train({"world": "GatherTradeBuild-v0", "options": options}, run)


def test_a_mistyped_stage_is_not_added(run):
    with pytest.raises(InputError, match="no stage 'hrad'.*hard"):
        gridfolk.train(CURRICULUM, out=run, overrides={"stages.hrad.steps": 800})
    assert not run.exists()


def test_no_point_of_a_reports_curve_mixes_two_stages(run):
    stages = {"free": {"steps": 1000, "options.step_cost": 0}, "dear": {"steps": 1000}}
    options = {**CHASE["options"], "capture_reward": 0}
    train({**CHASE, "options": options, "learner": "iql", "stages": stages}, run, pictures=False)
    (task,) = group_runs(find_runs(run))
    (curve,) = training_curves(task, "group_return/predator").values()
    steps, returns = curve.steps, curve.iqm
    assert 1000 in steps and steps[-1] == 2000
    assert (returns[steps <= 1000] == 0).all() and (returns[steps > 1000] < 0).all()
