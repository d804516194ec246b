import html

import numpy as np
import pytest
from experiments import tiny
from PIL import Image
from registry.every_world import DISTINCT_IDS, short_episodes
from rendering.lanes import AGENTS, CHART, END, FACT, THING

import gridfolk
from gridfolk.experiments.runs import recording as recorder
from gridfolk.experiments.runs.pictures import curve_figure
from gridfolk.objectives import compile

GOAL = "F (player_i_halfway & F player_i_home)"


def cell_of(data, episode, step, agent):
    sprites = np.reshape(episode["sprites"][step], (-1, 3)).tolist()
    return next([row, col] for look, row, col in sprites if data["looks"][look]["agent"] == agent)


def test_each_frame_follows_from_the_actions_before_it(lanes):
    data = lanes().data
    assert [agent["name"] for agent in data["agents"]] == list(AGENTS)
    assert [name for name, _ in data["legend"]] == [THING]
    for episode in data["episodes"]:
        places = []
        for agent, track in enumerate(episode["agents"]):
            assert track["action"][-1] is None
            walked = np.minimum(np.cumsum([[0], *track["action"][:-1]]), END).tolist()
            assert [cell_of(data, episode, step, agent) for step in range(13)] == [[agent, x] for x in walked]
            assert dict(track["facts"])[FACT] == track["return"] == walked
            assert dict(track["rewards"])["base"] == np.diff(walked, prepend=0).tolist()
            assert track["view"] == [[agent, place - 1, 1, 3, None] for place in walked]
            places.append(walked)
        assert dict(episode["series"]) == {CHART: np.subtract(*places).tolist(), "undefined": [None] * 13}


def test_episodes_are_ranked_and_follow_from_the_seed(lanes):
    data = lanes(horizon=5).data
    totals = {one["label"]: sum(track["return"][-1] for track in one["agents"]) for one in data["episodes"]}
    assert totals["Worst"] < totals["Typical"] < totals["Best"]
    assert data == lanes(horizon=5).data and data["episodes"] != lanes(horizon=5, seed=1).data["episodes"]


def test_a_world_that_only_draws_gets_its_agents_in_order_and_its_infos_as_facts(lanes):
    data = lanes(details=False).data
    episode = data["episodes"][0]
    assert episode["agents"][1]["facts"] == [("at", [cell_of(data, episode, t, 1)[1] for t in range(13)])]


def test_automata_follow_the_atoms_and_a_failure_is_called_one(lanes):
    data = lanes({"objective": {"formula": GOAL, "designer": "G !player_i_home"}}, horizon=8).data
    assert [(goal["agent"], goal["designer"]) for goal in data["goals"]] == [(0, 0), (1, 0), (0, 1), (1, 1)]
    for episode in data["episodes"]:
        for index, goal in enumerate(data["goals"]):
            monitor, state = compile(data["automata"][goal["automaton"]]["formula"]), 0
            for step, place in enumerate(episode["agents"][goal["agent"]]["return"][1:], 1):
                holds = {"player_i_halfway": place == 2, "player_i_home": place == END}
                letter = sum(holds[atom] << bit for bit, atom in enumerate(monitor.atoms))
                state = monitor.table[state, letter]
                assert episode["goals"][step][index] == [state, letter]
    verdicts = {episode["label"]: episode["verdict"] for episode in data["episodes"]}
    assert verdicts["Worst"] == "Goal not met, time ran out after 8 steps, designer's goal met"
    assert verdicts["Best"] == "Goal met, time ran out after 8 steps, designer's goal not met"


@pytest.mark.parametrize(("limit", "value"), [("MOST_STEPS", 20), ("MOST_VALUES", 1000)])
def test_a_long_episode_is_cut_in_the_page_and_whole_in_the_gif(lanes, monkeypatch, tmp_path, limit, value):
    monkeypatch.setattr(recorder, limit, value)
    recording = lanes(horizon=250)
    episode = recording.data["episodes"][0]
    assert episode["length"] == 250 and 15 < episode["steps"] == len(episode["sprites"]) - 1 < 25
    recording.save(tmp_path / "long.gif")
    with Image.open(tmp_path / "long.gif") as gif:
        assert gif.n_frames == len([*range(0, 250, 3), 250])


def test_a_recording_saves_by_suffix_and_shows_itself_in_a_notebook(lanes, tmp_path):
    recording = lanes()
    recording.save(tmp_path / "new é" / "page.HTML")
    page = (tmp_path / "new é" / "page.HTML").read_text(encoding="utf-8")
    assert f'srcdoc="{html.escape(page)}"' in recording._repr_html_()
    with pytest.raises(gridfolk.InputError, match=r"\.html or \.gif"):
        recording.save(tmp_path / "film.mp4")
    with pytest.raises(gridfolk.InputError, match="seed"):
        lanes(seed=-1)


@pytest.mark.parametrize("world_id", DISTINCT_IDS)
def test_every_world_shows_who_is_who(world_id, tmp_path):
    recording = gridfolk.record(world_id, overrides={"options": short_episodes(world_id, 2)})
    data, episode = recording.data, recording.data["episodes"][0]
    recording.save(tmp_path / "page.html")
    looks = [data["looks"][look] for look in episode.get("sprites", [[]])[0][::3]]
    agents = {look["agent"]: (look["shape"], *look["color"], look["label"]) for look in looks}
    agents.pop(None, None)
    assert len(set(agents.values())) == len(agents)
    assert len(agents) > 1 if looks else episode["series"]
    assert all(look["name"] for look in looks if look["agent"] is None)


def test_an_economy_shows_its_taxes_and_its_measures():
    tax = {"tax_model": "fixed-bracket-rates", "n_brackets": 2, "fixed_bracket_rates": [0.2, 0.6]}
    options = {"PeriodicBracketTax": {**tax, "bracket_spacing": "linear", "top_bracket_cutoff": 50}}
    episode = gridfolk.record("OneStepEconomy-v0", overrides={"options": options}).data["episodes"][0]
    last = {name: values[-1] for name, values in episode["series"]}
    assert (last["tax rate, by income/from 0"], last["tax rate, by income/from 50"]) == (0.2, 0.6)
    coin = [dict(track["facts"])["Coin"][-1] for track in episode["agents"]]
    assert last["productivity"] == pytest.approx(sum(coin), 1e-4) and 0 < last["equality"] < 1


def test_a_run_leaves_its_page_with_each_reward_term(tmp_path):
    rewards = {"shaping": [{"name": "survival", "weight": 0.5}]}
    tiny.train({**tiny.CHASE, "learner": "iql", "rewards": rewards}, tmp_path)
    recording = gridfolk.record(tmp_path)
    recording.save(tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "replay.html").read_bytes()
    prey = recording.data["episodes"][0]["agents"][1]
    assert [name for name, _ in prey["rewards"]] == ["base", "survival"]
    assert dict(prey["rewards"])["survival"][:2] == [0, 0.5]


@pytest.mark.parametrize(("learner", "kind"), [("iql", "q"), ("ippo", "probabilities")])
def test_a_learner_s_reasons_belong_to_the_action_that_it_takes(tmp_path, learner, kind):
    tiny.train({**tiny.CHASE, "learner": learner, "pictures": False}, tmp_path)
    episode = gridfolk.record(tmp_path, policies={"prey": "flee"}).data["episodes"][-1]
    predator, prey = episode["agents"]
    assert episode["players"][1] == "flee" and not {"q", "probabilities", "value"} & prey.keys()
    assert predator[kind][-1] is None
    for (action,), numbers in zip(predator["action"][:-1], predator[kind], strict=False):
        assert numbers[action] == max(numbers) if kind == "q" else sum(numbers) == pytest.approx(1, abs=0.01)


def curve(columns, **stages):
    rows = [
        {"step": 10.0 * at, "episodes": 1.0 * at} | {name: values[at - 1] for name, values in columns.items()}
        for at in (1, 2, 3)
    ]
    figure = curve_figure(rows, "$world$", 1, stages)
    return figure.get_suptitle(), {axes.get_ylabel(): axes for axes in figure.axes}


def test_a_curve_has_no_panel_for_a_constant_and_promises_only_what_it_draws():
    title, panels = curve({"length": [9, 9, 9], "group_return/a": [1, 2, 3]})
    assert (title, list(panels)) == ("$world$: training (lines)", ["return of a group"])
    title, panels = curve({"length": [9, 9, 9], "evaluation/length": [9, 8, 7]})
    assert (title, list(panels)) == ("$world$: training (lines) and evaluation (dots)", ["episode length"])


def test_a_curve_shows_equality_productivity_and_stages():
    measures = {f"metrics/{name}": [1, 2, 4] for name in ("social/equality", "social/productivity", "other")}
    _, panels = curve(measures, free=0, taxed=20)
    assert list(panels) == ["equality", "productivity"]
    marks = [(text.get_text().strip(), text.get_position()[0]) for text in panels["equality"].texts]
    assert marks == [("free", 0), ("taxed", 20)]


def test_an_economys_actions_are_called_by_their_prices_and_rates():
    recording = gridfolk.record("GatherTradeBuild-v0", overrides={"options.max_steps": 2})
    (orders,), brackets = (recording.data["agents"][index]["actions"] for index in (0, -1))
    names = gridfolk.make_batch("GatherTradeBuild-v0").spec.groups[0].action_names
    assert orders[names.index("ContinuousDoubleAuction.Buy_Stone:4")] == "buy Stone: at 3"
    assert (brackets[0][0], brackets[0][13]) == ("tax from 0: keep", "tax from 0: 60%")
