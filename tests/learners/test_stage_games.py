"""Nash-Q's solver, against answers known by hand and a brute-force measure of regret."""

import itertools

import numpy as np
import pytest
import small_worlds as games

from gridfolk.engine.random import new_streams
from gridfolk.learners.q.joint_actions import joint_actions
from gridfolk.learners.q.nash_q.stage_games import expected_payoffs, new_solver, solve_games, sweep_games


def solved(payoffs, legal=None, **options):
    """Profiles, regrets and worth, for payoffs (games, players, *actions)."""
    payoffs = np.asarray(payoffs, np.float32)
    sizes, flat = payoffs.shape[2:], payoffs.reshape(*payoffs.shape[:2], -1)
    legal = np.ones((len(payoffs), sum(sizes)), bool) if legal is None else np.asarray(legal, bool)
    solver = new_solver(joint_actions(sizes, 4096, ""))
    profiles, regrets = solve_games(solver, flat, legal, **options)
    return profiles, regrets, expected_payoffs(solver.joint, flat, profiles)


def regret_of(payoffs, profile, legal):
    cuts = np.cumsum(payoffs.shape[1:])[:-1]
    chances, gains = np.split(profile.astype(float), cuts), []
    for player, allowed in enumerate(np.split(legal, cuts)):
        own = np.moveaxis(payoffs[player], player, 0)
        for others in reversed(chances[:player] + chances[player + 1 :]):
            own = own @ others
        gains.append(own[allowed].max() - own @ chances[player])
    return max(gains)


def random_masks(random, count, sizes):
    parts = [random.random((count, size)) < 0.8 for size in sizes]
    for part in parts:
        part[np.arange(count), random.integers(part.shape[1], size=count)] = True
    return np.concatenate(parts, axis=1)


@pytest.mark.parametrize(
    ("game", "profile", "worth"),
    [
        (games.MATCHING_PENNIES, [1 / 2] * 4, [0, 0]),
        (games.ROCK_PAPER_SCISSORS, [1 / 3] * 6, [0, 0]),
        (games.zero_sum([[3, -1], [-2, 1]]), [3 / 7, 4 / 7, 2 / 7, 5 / 7], [1 / 7, -1 / 7]),
        (games.STAG_HUNT, [1, 0, 1, 0], [4, 4]),
        (games.shared([[0, 1], [1, 0]]), [1, 0, 0, 1], [1, 1]),
        (np.zeros((2, 3, 3)), [1, 0, 0, 1, 0, 0], [0, 0]),
    ],
    ids=["pennies", "thirds", "lopsided", "highest sum", "then lowest number", "all zero"],
)
def test_known_equilibria(game, profile, worth):
    profiles, regrets, values = solved([game])
    assert profiles[0] == pytest.approx(profile) and regrets[0] == 0
    assert values[0] == pytest.approx(worth, abs=1e-6)


def test_an_illegal_action_is_neither_played_nor_a_threat():
    profiles, _, worth = solved([games.PRISONERS_DILEMMA], [[1, 0, 1, 0]])
    assert profiles.tolist() == [[1, 0, 1, 0]] and worth.tolist() == [[3, 3]]


@pytest.mark.parametrize("levels", [2, 3, 1000], ids=["full of ties", "many ties", "few ties"])
@pytest.mark.parametrize("rivals", [False, True])
def test_two_players_always_get_a_true_equilibrium(levels, rivals):
    random = np.random.default_rng(levels)
    payoffs = random.integers(levels, size=(300, 2, 8, 6)) / (levels - 1)
    payoffs[:, 1] = -payoffs[:, 0] if rivals else payoffs[:, 1]
    legal = random_masks(random, 300, (8, 6))
    profiles, regrets, _ = solved(payoffs, legal)
    assert not regrets.any() and not profiles[~legal].any()
    assert profiles.sum(axis=1) == pytest.approx(2)
    assert max(map(regret_of, payoffs, profiles, legal)) < 1e-5


def test_more_players_without_a_pure_equilibrium_get_the_least_regret():
    random = np.random.default_rng(0)
    payoffs, legal = random.random((40, 3, 3, 2, 4)), random_masks(random, 40, (3, 2, 4))
    profiles, regrets, _ = solved(payoffs, legal)
    pure = [np.concatenate(parts) for parts in itertools.product(np.eye(3), np.eye(2), np.eye(4))]
    for game, allowed, profile, regret in zip(payoffs, legal, profiles, regrets, strict=True):
        least = min(regret_of(game, each, allowed) for each in pure if not each[~allowed].any())
        assert regret == pytest.approx(least, abs=1e-6) == regret_of(game, profile, allowed)
    assert regrets.any()


def test_play_breaks_ties_at_random_but_together():
    profiles, _, worth = solved([games.shared([[0, 1], [1, 0]])] * 400, rng=new_streams(0, 400))
    assert (worth == 1).all() and profiles.mean(axis=0) == pytest.approx(0.5, abs=0.08)


def test_play_draws_from_a_mixed_equilibrium():
    profiles, _, _ = solved([games.zero_sum([[9, 0], [0, 1]])] * 1000, rng=new_streams(0, 1000))
    assert set(profiles.ravel()) == {0, 1}
    assert profiles.mean(axis=0) == pytest.approx([0.1, 0.9, 0.1, 0.9], abs=0.03)


def test_sweeps_report_the_true_regret_and_settle_games_of_common_interest():
    random, bounds, linked = np.random.default_rng(0), np.array([0, 3, 6, 9]), np.ones((3, 3), bool)
    terms, legal = random.random((60, 9, 9)).astype(np.float32), random_masks(random, 60, (3, 3, 3))
    terms[:30] += terms[:30].transpose(0, 2, 1).copy()
    actions, regrets = sweep_games(bounds, linked, terms, legal)
    joint = np.indices((3, 3, 3)) + bounds[:3, None, None, None]
    for game, allowed, played, regret in zip(terms, legal, actions, regrets, strict=True):
        payoffs = game[joint[:, None], joint].sum(axis=1)
        assert allowed[played].all()
        assert regret == pytest.approx(regret_of(payoffs, np.eye(9)[played].sum(axis=0), allowed), abs=1e-5)
    assert not regrets[:30].any() and regrets[30:].any()
