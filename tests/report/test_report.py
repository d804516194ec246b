import csv
import json
import shutil
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
import pytest
from experiments import tiny
from scipy import stats

from gridfolk import InputError, train
from gridfolk.cli import main
from gridfolk.experiments import report, sweep

IQL, RANDOM = "learner.name=iql", "learner.name=random"
SMALL = {**tiny.FORAGING, "learner": "random", "steps": 160}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def table(folder, name):
    with (folder / "report" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def column(folder, name, *keys):
    return [
        tuple(line[key] for key in keys) if len(keys) > 1 else line[keys[0]] for line in table(folder, name)
    ]


def result_of(run):
    return json.loads((run / "result.json").read_text())


def clone(run, to, edits=(), **scores):
    """A copy of a run, with text replaced in its config and with other scores."""
    shutil.copytree(run, to)
    config, result = (to / "config.yaml").read_text(), result_of(run)
    for old, new in edits:
        assert old in config
        config = config.replace(old, new)
    result["evaluation"] |= scores
    (to / "config.yaml").write_text(config)
    (to / "result.json").write_text(json.dumps(result))


def test_the_page_stands_alone_with_figures_and_tables_beside_it(swept, capsys):
    assert main(["report", str(swept)]) == 0
    assert "report.html" in capsys.readouterr().out
    page = Page(swept / "report/report.html")
    assert all(link.startswith(("data:", "#")) or link.endswith("/replay.html") for link in page.links)
    assert sum((swept / "report" / unquote(link)).is_file() for link in page.links if link[0] == ".") == 2
    assert sum(link.startswith("data:image/gif") for link in page.links) == 2
    for words in ("4 of 4 runs finished", "Satisfaction", "player_1", "joint", "Reward terms", "Every run"):
        assert words in page.text
    for name in ("evaluation", "training", "scores", "reward_terms"):
        assert (swept / f"report/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (swept / f"report/figures/{name}.png").read_bytes().startswith(b"\x89PNG")


def test_names_stay_text(tmp_path, monkeypatch):
    tiny.skip_pictures(monkeypatch)
    names = ["<script>alert(1)</script>", "=1+1", '"><img onerror=x>', "@SUM(1)", "$\\bad{$ 名", "_a,\nb"]
    variants = {name: {"learner.gamma": number / 10} for number, name in enumerate(names)}
    sweep({**SMALL, "variants": variants}, tmp_path, quiet=True)
    page = Page(report(tmp_path))
    assert not page.tags & {"script", "onerror"}
    assert all(name in page.text for name in names)
    guarded = [f"'{name}" if name[0] in "=@" else name for name in names]
    assert column(tmp_path, "summary", "method") == column(tmp_path, "runs", "variant") == guarded
    assert set(column(tmp_path, "curves", "method")) == set(guarded)


@pytest.mark.usefixtures("no_pictures")
class TestNumbers:
    def test_runs_are_grouped_by_all_that_was_swept_but_the_seed(self, swept):
        report(swept)
        assert column(swept, "summary", "method", "runs", "metric") == [
            ("iql", "2", "satisfaction"),
            ("random", "2", "satisfaction"),
        ]
        for line in table(swept, "runs"):
            met = result_of(swept / line["folder"])["evaluation"]["satisfaction"]
            assert float(line["score"]) == pytest.approx((met["player_0"] + met["player_1"]) / 2)

    def test_the_summary_agrees_with_scipy(self, trained, tmp_path):
        scores = np.random.default_rng(0).normal(size=10)
        for seed, score in enumerate(scores):
            edits = [("seed: 0", f"seed: {seed}")]
            clone(trained / IQL / "seed_0", tmp_path / str(seed), edits, group_return={"agents": score})
        report(tmp_path, metric="group_return")
        (line,) = table(tmp_path, "summary")
        assert [float(score) for score in column(tmp_path, "runs", "score")] == list(scores)
        assert float(line["iqm"]) == pytest.approx(stats.trim_mean(scores, 0.25))
        expected = stats.bootstrap(
            [scores], lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=0
        ).confidence_interval
        assert (float(line["low"]), float(line["high"])) == pytest.approx(expected, abs=0.03)

    def test_curves_are_the_runs_evaluations_and_training_episodes(self, swept):
        run = swept / RANDOM / "seed_0"
        report(run, metric="length")
        rows, curves = tiny.rows(run), table(run, "curves")
        evaluated = [(row["step"], row["evaluation/length"]) for row in rows if row["evaluation/length"]]
        assert [(line["step"], line["iqm"]) for line in curves if line["curve"] == "evaluation"] == evaluated
        trained = [float(line["iqm"]) for line in curves if line["curve"] == "training"]
        assert len(trained) > 5 and all(10 < length <= 20 for length in trained)
        assert column(run, "summary", "low", "high") == [("", "")]

    @pytest.mark.parametrize("steps", [40_000, 150_000])
    def test_random_agents_give_a_flat_training_curve(self, tmp_path, steps):
        options = {"size": 7, "prey": 1, "max_steps": 30}
        chase = {"world": "PredatorPrey-v0", "options": options, "learner": "random", "num_envs": 256}
        train(
            {**chase, "steps": steps, "evaluation": {"episodes": 500, "checkpoints": 0}}, tmp_path, quiet=True
        )
        report(tmp_path, metric="length")
        lengths = [float(length) for length in column(tmp_path, "curves", "iqm")]
        assert lengths and lengths == pytest.approx(
            [result_of(tmp_path)["evaluation"]["length"]] * len(lengths), rel=0.15
        )

    def test_runs_with_other_code_or_inputs_are_not_pooled(self, tmp_path, capsys):
        for seed in (0, 1):
            (tmp_path / "mine.py").write_text(f"AMOUNT = {seed}")
            experiment = {**SMALL, "plugins": [tmp_path / "mine.py"], "seed": seed}
            sweep(experiment, tmp_path / "out", quiet=True)
        assert main(["report", str(tmp_path / "out")]) == 0
        assert "2 versions of mine.py" in capsys.readouterr().err
        methods = column(tmp_path / "out", "summary", "method", "runs")
        assert [(name.partition("=")[0], runs) for name, runs in methods] == [("random, mine.py", "1")] * 2

    def test_a_run_without_a_score_is_named(self, swept):
        (swept / IQL / "seed_1").rename(swept / ".spare")
        clone(swept / ".spare", swept / IQL / "seed_1", length=None)
        text = Page(report(swept, metric="length")).text
        assert "1 of the 2 runs of iql" in text and "(1 of 2 runs)" in text

    def test_returns_are_scaled_within_each_task_before_tasks_are_pooled(self, trained, tmp_path):
        for steps, worst, best in ((20, 0, 1), (30, -100, 300)):
            for method, score in ((IQL, best), (RANDOM, worst)):
                edits = [("  max_steps: 20", f"  max_steps: {steps}")]
                clone(trained / method / "seed_0", tmp_path / f"{steps}{method}", edits, length=score)
        report(tmp_path, metric="length")
        lines = column(tmp_path, "summary", "task", "method", "iqm")
        assert lines[2] == ("Foraging-5x5-2p-1f-v3, F player_i_loaded, max_steps=30", "iql", "300.0")
        assert lines[4:] == [("all tasks", "iql", "1.0"), ("all tasks", "random", "0.0")]
        # With one more run on one task, that task would count for more.
        clone(trained / IQL / "seed_1", tmp_path / "extra", length=1)
        report(tmp_path, metric="length")
        assert column(tmp_path, "summary", "task", "method")[4:] == [("all tasks", "random")]

    def test_runs_outside_a_sweep_are_named_by_the_settings_that_differ(self, trained, tmp_path):
        run = trained / IQL / "seed_0"
        clone(run, tmp_path / "a")
        clone(run, tmp_path / "b", [("alpha: 0.1", "alpha: 0.5")])
        clone(run, tmp_path / "copy_of_a", [("checkpoint_seconds: 60.0", "checkpoint_seconds: 1")])
        (tmp_path / "config.yaml").write_text("world: an experiment, not a run")
        report(tmp_path)
        assert column(tmp_path, "runs", "method", "status") == [
            ("iql, alpha=0.1", "finished"),
            ("iql, alpha=0.5", "finished"),
            ("iql, alpha=0.1", "repeated"),
        ]

    def test_a_variant_can_name_a_task(self, tmp_path):
        variants = {"short": {"options.max_episode_steps": 4}, "long": {}}
        sweep({**SMALL, "variants": variants, "sweep": {"learner": ["iql", "random"]}}, tmp_path, quiet=True)
        report(tmp_path, tasks="variant")
        tasks = [f"{SMALL['world']}, short", f"{SMALL['world']}, long", "all tasks"]
        expected = [(task, method) for task in tasks for method in ("iql", "random")]
        assert column(tmp_path, "summary", "task", "method") == expected

    def test_an_objective_is_a_method_where_others_do_without(self, tmp_path):
        sweep(
            {**SMALL, "variants": {"plain": {}, "goal": {"objective": "F player_i_loaded"}}},
            tmp_path,
            quiet=True,
        )
        report(tmp_path)
        expected = [(SMALL["world"], name, "group_return/agents") for name in ("plain", "goal")]
        assert column(tmp_path, "summary", "task", "method", "metric") == expected

    @pytest.mark.parametrize(
        ("asked", "metric"),
        [
            ("joint", "satisfaction/joint"),
            ("evaluation.group_return.agents", "group_return/agents"),
            ("Return", "return"),
        ],
    )
    def test_a_metric_may_be_named_in_any_clear_way(self, swept, asked, metric):
        report(swept, metric=asked)
        assert set(column(swept, "summary", "metric")) == {metric}


@pytest.mark.usefixtures("no_pictures")
class TestTrouble:
    def test_runs_without_a_result_are_flagged_and_left_out(self, swept, capsys):
        report(swept)
        shutil.rmtree(swept / IQL / "seed_1")
        for seed in (0, 1):
            (swept / RANDOM / f"seed_{seed}/result.json").unlink()
        (swept / RANDOM / "seed_1/error.txt").write_text("PluginError: <b>out of cheese</b>")
        assert main(["report", str(swept)]) == 0
        assert column(swept, "runs", "status") == ["finished", "missing", "unfinished", "failed"]
        assert column(swept, "summary", "method", "runs") == [("iql", "1")]
        text = Page(swept / "report/report.html").text
        for words in ("3 runs are left out", "<b>out of cheese</b>", "1 of 2", "0 of 2", "step 2,000"):
            assert words in text
        assert "marl-eval needs the same finished runs" in capsys.readouterr().err
        assert not (swept / "report/marl_eval.json").exists()

    @pytest.mark.parametrize("name", ["result.json", "metrics.csv", "config.yaml"])
    @pytest.mark.parametrize("text", ["", '{"format": 1}', "\0\1"])
    def test_a_damaged_run_is_flagged_too(self, swept, name, text):
        (swept / IQL / "seed_0" / name).write_text(text)
        report(swept)
        assert column(swept, "runs", "status") == ["damaged", "finished", "finished", "finished"]

    def test_a_sweep_with_no_finished_run_still_gets_its_page(self, swept):
        for result in swept.rglob("result.json"):
            result.unlink()
        assert "0 of 4 runs finished" in Page(report(swept)).text

    def test_a_runs_code_is_never_run(self, trained, tmp_path):
        clone(trained / IQL / "seed_0", tmp_path / "run", [("plugins: []", "plugins: [trap.py]")])
        (tmp_path / "run/trap.py").write_text("raise SystemExit")
        assert "1 of 1 runs finished" in Page(report(tmp_path)).text

    def test_only_an_earlier_reports_files_are_replaced(self, swept, tmp_path):
        out = report(swept, tmp_path / "paper").parent
        mine = [out / "figures/training_2.png", out / "figures/all_tasks.pdf"]
        for path in mine:
            path.write_text("mine")
        report(swept, out, metric="length")
        for name in ("summary.csv", "figures/scores.png", "report.html"):
            before = (out / name).read_bytes()
            (out / name).write_text("mine")
            with pytest.raises(InputError, match=f"{name} belongs to no report"):
                report(swept, out)
            assert all(path.read_text() == "mine" for path in (*mine, out / name))
            (out / name).write_bytes(before)

    def test_bad_input_writes_nothing(self, swept, tmp_path):
        (tmp_path / "empty").mkdir()
        for folder, metric, message in (
            (swept, "lenght", "did you mean 'length'"),
            (swept, "player_0", "may mean several"),
            (tmp_path / "empty", None, "holds no runs"),
            (tmp_path / "absent", None, "does not exist"),
        ):
            with pytest.raises(InputError, match=message):
                report(folder, metric=metric)
            assert not (folder / "report").exists()


@pytest.mark.usefixtures("no_pictures")
def test_marl_eval_nests_environment_task_algorithm_and_run(swept):
    report(swept)
    ((_, tasks),) = json.loads((swept / "report/marl_eval.json").read_text()).items()
    ((_, algorithms),) = tasks.items()
    assert {name: list(runs) for name, runs in algorithms.items()} == {
        name: ["run_1", "run_2"] for name in ("iql", "random")
    }
    run = algorithms["random"]["run_2"]
    assert list(run) == ["step_1", "step_2", "absolute_metrics"]
    assert [run[step].pop("step_count") for step in ("step_1", "step_2")] == [1000, 2000]
    metrics = ("return", "length", "satisfaction", "satisfaction_joint")
    for name, episodes in (("step_1", 5), ("step_2", 5), ("absolute_metrics", 50)):
        assert {key: len(values) for key, values in run[name].items()} == dict.fromkeys(metrics, episodes)
    best = result_of(swept / RANDOM / "seed_1")["absolute"]
    assert np.mean(run["absolute_metrics"]["length"]) == pytest.approx(best["length"])
