"""The replay page in Chromium, which is found on the PATH or in GRIDFOLK_CHROMIUM."""

import os
import shutil

import pytest
from rendering.lanes import ACTIONS, AGENTS, CHART, END, FACT, THING

from gridfolk.engine import AGENT_COLORS
from gridfolk.experiments.runs import recording as recorder

OBJECTIVE = {"objective": {"formula": "F (player_i_halfway & F player_i_home)", "designer": "G !terminal"}}
OFFLINE = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
COLOR_AT = """(canvas, [x, y]) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(canvas, -Math.floor(x * canvas.width), -Math.floor(y * canvas.height));
    return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
}"""


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("GRIDFOLK_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a recording. The test then fails on any message in the console, dialog or request."""
    page, faults = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(str(fault)))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def opened(recording, in_notebook=False):
        path = tmp_path / "replay.html"
        recording.save(path)
        if in_notebook:
            path.write_text(recording._repr_html_(), encoding="utf-8-sig")
        page.goto(path.as_uri())
        shown = page.frame_locator("iframe") if in_notebook else page
        shown.locator("#clock", has_text="step").wait_for()
        return shown

    yield opened
    page.close()
    assert faults == []


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def step_of(page):
    return int(page.text_content("#clock").split()[1])


def color_at(page, row, col):
    return tuple(page.locator("#map").evaluate(COLOR_AT, [(col + 0.25) / (END + 1), (row + 0.3) / 2]))


def test_what_it_shows_equals_the_recording(lanes, show):
    recording = lanes(OBJECTIVE)
    page, atoms = show(recording), recording.data["automata"][0]["atoms"]
    for index, episode in enumerate(recording.data["episodes"]):
        page.get_by_role("button", name=episode["label"]).click()
        assert page.text_content("#verdict") == f"{episode['verdict']}."
        agent = index % 2
        page.locator("#agents button").nth(agent).click()
        track = episode["agents"][agent]
        for step in (0, 4, 11):
            page.fill("#timeline", str(step))
            place, (state, letter) = dict(track["facts"])[FACT][step], episode["goals"][step][agent]
            paid = dict(track["rewards"])["objective"]
            assert page.text_content("#action b") == ACTIONS[track["action"][step][0]]
            assert texts(page, ".facts dd") == [str(place)]
            assert texts(page, "#rewards td") == [f"{paid[step]:g}", f"{sum(paid[: step + 1]):g}"]
            assert texts(page, "#series b") == [f"{dict(episode['series'])[CHART][step]:g}", "–"]
            assert texts(page, ".lit text")[0] == str(state)
            assert texts(page, ".holds") == [f"✓ {name}" for at, name in enumerate(atoms) if letter >> at & 1]
            assert color_at(page, agent, place) == AGENT_COLORS[agent]


def test_clicking_an_agent_shows_it_and_shades_what_it_cannot_see(lanes, show):
    page = show(lanes())
    paper = color_at(page, 1, 1)
    assert color_at(page, 1, 2) == paper
    box = page.locator("#map").bounding_box()
    page.locator("#map").click(position={"x": box["width"] / 12, "y": box["height"] * 0.75})
    assert page.text_content("#name") == AGENTS[1]
    assert color_at(page, 1, 1) == paper > color_at(page, 1, 2) == color_at(page, 0, 1)


@pytest.mark.parametrize(
    ("kind", "shown"), [("probabilities", ["masked", "75.0%"]), ("q", ["masked", "0.75"])]
)
def test_it_shows_a_learner_s_numbers(lanes, show, kind, shown):
    recording = lanes()
    track = recording.data["episodes"][0]["agents"][0]
    track |= {kind: [[None, 0.75]] * 12 + [None], "value": [*range(12), None]}
    page = show(recording)
    page.fill("#timeline", "7")
    assert texts(page, ".choices td:last-child") == shown
    assert texts(page, ".choices .taken th") == [ACTIONS[track["action"][7][0]]]
    assert texts(page, "#agent figcaption b")[0] == "7"


def test_keys_and_buttons_move_through_the_episode(lanes, show):
    recording = lanes(OBJECTIVE)
    page, goals = show(recording), recording.data["episodes"][0]["goals"]
    states = [[state for state, _ in now] for now in goals]
    changes = [step for step in range(1, 13) if states[step] != states[step - 1]]
    assert page.locator("#marks button").count() == len(changes) > 1
    moves = {"ArrowRight": 1, "Shift+ArrowRight": 11, "ArrowLeft": 10, "End": 12, "[": changes[-2], "Home": 0}
    for key, step in (moves | {"]": changes[0]}).items():
        page.keyboard.press(key)
        assert step_of(page) == step
    page.click("#forward")
    assert step_of(page) == changes[0] + 1
    page.locator("#marks button").first.click()
    assert step_of(page) == changes[0]
    for key in ("+", "+", "Space"):
        page.keyboard.press(key)
    page.locator("#clock", has_text="step 12").wait_for()
    assert (page.input_value("#speed"), page.text_content("#play")) == ("32", "Play")
    page.select_option("#speed", "2")
    page.dblclick("#play")
    paused_at = step_of(page)
    page.wait_for_timeout(700)
    assert step_of(page) == paused_at < 12


def test_users_names_stay_text_also_in_a_notebook(lanes, show):
    frame = show(lanes(), in_notebook=True)
    shown = frame.locator("#page").text_content()
    assert all(name in shown for name in (*AGENTS, FACT, CHART, THING, "<h1>lanes</h1>"))
    assert frame.locator("img, i, u, s, #caption *").count() == 0


def test_a_world_without_a_map_shows_its_charts_and_a_cut_episode_says_so(lanes, show, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_STEPS", 5)
    page = show(lanes(has_map=False))
    assert page.is_hidden("#map") and page.locator("#series svg").first.is_visible()
    assert "the first 5 of this episode's 12 steps" in page.inner_text("#cut")


def test_a_large_automaton_shows_the_states_around_the_present_one(lanes, show):
    page = show(lanes({"objective": {"formula": "F (player_i_halfway & X X X X X X player_i_home)"}}))
    page.keyboard.press("End")
    assert page.locator(".lit").count() == 1 and "of its 65 states" in page.inner_text("#goals")


def test_it_fits_400_pixels_and_has_two_themes(lanes, show):
    page = show(lanes(OBJECTIVE))
    page.set_viewport_size({"width": 400, "height": 800})
    page.keyboard.press("a")
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.click("#theme")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
