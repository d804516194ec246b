import pytest

from gridfolk import InputError
from gridfolk.cli import main
from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.sweeps.grid import expand


def jobs(overrides=None, **keys):
    return expand(read_raw_config({"world": "Foraging-5x5-2p-1f-v3", **keys}).with_overrides(overrides))


def names(overrides=None, **keys):
    return [job.name for job in jobs(overrides, **keys)]


def test_every_combination_runs_for_each_variant():
    made = jobs(sweep={"seed": [0, 1], "learner.lr": [0.1, 0.2]}, variants={"a": None, "b": {"steps": 5}})
    assert [(job.raw.get("steps"), job.raw.get("seed"), job.raw.get("learner")["lr"]) for job in made] == [
        (steps, seed, rate) for steps in (None, 5) for seed in (0, 1) for rate in (0.1, 0.2)
    ]
    assert made[-1].name == "variant=b/learner.lr=0.2/seed_1"
    assert made[-1].settings == {"variant": "b", "learner.lr": 0.2, "seed": 1}
    assert made[-1].raw.get("sweep") is None


def test_an_experiment_without_a_sweep_is_one_run():
    assert names(seed=4, sweep=None, variants=None) == ["seed_4"]


def test_spelling_and_order_do_not_change_the_folders():
    clean = names(sweep={"seed": [0, 1000], "learner.lr": [0.1], "steps": [9]})
    assert sorted(names(Sweep={"steps": 9, "Learner": {"LR": [0.1]}, "SEED": ["0", 1e3]})) == clean


def test_a_swept_key_goes_inside_a_variants_section():
    (job,) = jobs(sweep={"learner.lr": [0.5]}, variants={"q": {"learner": {"name": "dqn"}}})
    assert job.raw.get("learner") == {"name": "dqn", "lr": 0.5}


def test_the_command_line_pins_a_swept_key_or_adds_one():
    assert names({"seed": 7}, sweep={"seed": [0, 1]}) == ["seed_7"]
    assert names({"sweep.learner.lr": [1, 2]}) == ["learner.lr=1/seed_0", "learner.lr=2/seed_0"]


def test_the_command_line_wins_over_a_variant():
    variants = {
        "whole": {"learner": "iql", "steps": 9},
        "group": {"learner": {"agents": {"gamma": 0.1}}, "episodes": 9},
        "exact": {"learner.agents.gamma": 0.1},
    }
    made = [job.raw.data for job in jobs({"learner.gamma": 0.5, "steps": 50}, variants=variants)]
    assert [(data["learner"], data["steps"], data.get("episodes")) for data in made] == [
        ({"name": "iql", "gamma": 0.5}, 50, None),
        *[({"agents": {}, "gamma": 0.5}, 50, None)] * 2,
    ]
    (job,) = jobs({"options.max_steps": 5}, sweep={"options": [{"sight": 2}]})
    assert job.raw.get("options") == {"sight": 2, "max_steps": 5}
    (job,) = jobs({"learner": "dqn"}, sweep={"learner.lr": [0.5]})
    assert job.raw.get("learner") == {"name": "dqn", "lr": 0.5}


@pytest.mark.parametrize(
    ("overrides", "sweep"),
    [
        ({"learner": "dqn"}, {"learner.name": ["iql"]}),
        ({"learner.learning_rate": 1}, {"learner.lr": [2]}),
        ({"options.sight": 1}, {"options": [{"sight": 2}]}),
    ],
)
def test_a_label_or_a_command_line_key_that_would_be_lost_is_refused(overrides, sweep):
    with pytest.raises(InputError, match="is set again"):
        jobs(overrides, sweep=sweep)


def test_any_name_gets_a_folder_of_its_own_inside_the_sweep():
    variants = ["../up", "..", "/", "a/b", "a_b", "a:b", "", "é", "è", "x" * 300, "x" * 301, "<script>"]
    folders = [name.removesuffix("/seed_0") for name in names(variants=dict.fromkeys(variants))]
    assert len(set(folders)) == len(variants)
    assert all(name.isascii() and len(name) < 80 and not set(name) & set("/\\:<>") for name in folders)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("sweep:\n  seed: [0, 0]", "line 3: sweep.seed: '0' is given twice"),
        ("sweep:\n  seed: [0, a]", "line 3: sweep.seed: must be a whole number"),
        ("sweep:\n  seed: []", "line 3: sweep.seed: "),
        ("sweep:\n  steps:", "line 3: sweep.steps: has no values"),
        ("sweep: [seed]", "line 2: sweep: must be a mapping"),
        ("sweep:\n  variants.a: [1]", "line 3: sweep.variants.a: cannot differ"),
        ("sweep:\n  stepz: [1, 2]", "line 3: stepz: unknown key; did you mean 'steps'?"),
        ("learner: iql\nsweep:\n  learner.alpha: [0.5, -1]", "line 4: learner.alpha: must be greater than 0"),
        ("sweep: {steps: [1]}\nvariants:\n  a: {steps: 2}", "line 4: variants.a.steps: is swept too"),
        ("variants:\n  a: {rewards.shaping.x.weight: 0}", "line 3: rewards.shaping: has no item 'x'"),
        ("variants: {a: {}, A: {}}", "line 2: variants.A: is given twice"),
        ("sweep: {learner.lr: [1], learner: {lr: [2]}}", "line 2: sweep: 'learner.lr' is given twice"),
        ("sweep: {learner.lr: [1], learner.learning_rate: [2]}", "line 2: learner.lr: is set again"),
        ("sweep: {steps: [1]}\nvariants:\n  a: {episodes: 2}", "line 4: episodes: is set again"),
        ("variants:\n  a: {steps: 1,\n    Steps: 2}", "line 4: variants.a.Steps: is given twice"),
        (
            "learner: random\nvariants: {a: {options.max_steps: 50}, b: {}}",
            "variant=a and variant=b are the same experiment",
        ),
        ("learner: {agents: random}\nsweep: {learner.gamma: [0.5, '0.50']}", "are the same experiment"),
        ("learner: {name: iql, init_from: nowhere}", "line 2: learner.init_from: "),
        (
            f"sweep: {{seed: {list(range(101))}, steps: {list(range(100))}}}",
            "10,100 runs, and the limit is 10,000",
        ),
    ],
)
def test_a_mistake_is_located_and_nothing_is_written(tmp_path, capsys, lines, message):
    (tmp_path / "sweep.yaml").write_text(f"world: Foraging-5x5-2p-1f-v3\n{lines}\n")
    assert main(["sweep", "sweep.yaml", "--out", "out"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_enormous_sweep_is_refused_without_being_listed():
    with pytest.raises(InputError, match="limit is 10,000"):
        jobs(sweep={f"options.key{number}": list(range(10)) for number in range(500)})
