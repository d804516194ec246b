"""Nash-Q's solver for stage games.

1. Scan the legal joint actions. The regret of one is the most that any player gains by deviating alone.
2. Among those of regret at most 1e-6, take the highest sum of payoffs, and then the lowest number. A fixed
   rule lets values settle; only when acting is that last tie broken at random.
3. Otherwise, with two players, find a mixed equilibrium by Lemke-Howson.
4. Otherwise take the joint action of least regret, which is no equilibrium.

Payoffs are (players, J). A profile is float32 (A,): each player's chances for its actions, end to end.
"""

from typing import NamedTuple

import numpy as np

from gridfolk.engine import Array, kernel, random_below, random_uniform
from gridfolk.learners.q.joint_actions import JointActions, is_legal
from gridfolk.learners.q.nash_q.lemke_howson import Tableaux, lemke_howson, new_tableaux

TOLERANCE = 1e-6
FIXED_RULE = -1
"""In place of a world's index: break no tie at random."""
NO_STREAMS = np.zeros(0, np.uint64)
_SWEEPS = 10


class Solver(NamedTuple):
    """The shape of the games, and space to work in."""

    joint: JointActions
    regrets: Array
    tableaux: Tableaux


def new_solver(joint: JointActions) -> Solver:
    sizes = np.diff(joint.bounds).tolist()
    return Solver(
        joint, np.zeros(len(joint.parts), np.float32), new_tableaux(*(sizes if len(sizes) == 2 else (0, 0)))
    )


def solve_games(solver: Solver, payoffs: Array, legal: Array, rng: Array = NO_STREAMS) -> tuple[Array, Array]:
    """Profiles (G, A) and their regrets (G,), for payoffs (G, players, J) and bool `legal` (G, A).

    With a random stream for each game, ties are broken at random and each player's action is drawn, so
    that the profile marks what to play.
    """
    profiles, regrets = np.empty(legal.shape, np.float32), np.empty(len(legal), np.float32)
    games = np.ascontiguousarray(payoffs, np.float32), np.ascontiguousarray(legal)
    _solve_each(solver, *games, rng, profiles, regrets)
    return profiles, regrets


def expected_payoffs(joint: JointActions, payoffs: Array, profiles: Array) -> Array:
    """float32 (G, players)."""
    worth = np.empty(payoffs.shape[:2], np.float32)
    _expect_each(joint, np.ascontiguousarray(payoffs, np.float32), profiles, worth)
    return worth


def sweep_games(bounds: Array, linked: Array, terms: Array, legal: Array) -> tuple[Array, Array]:
    """Actions (G, H) and their regrets (G,), for pairwise games, by up to 10 sweeps of best responses.

    Head h's payoff is the sum of `terms[game, a_h, a_j]` over the heads j, itself included, that are
    `linked[h, j]`. The profile of least regret is kept.
    """
    actions, regrets = np.empty((len(legal), len(linked)), np.int64), np.empty(len(legal), np.float32)
    games = np.ascontiguousarray(terms, np.float32), np.ascontiguousarray(legal)
    _sweep_each(bounds, linked, *games, np.empty(len(linked), np.int64), actions, regrets)
    return actions, regrets


@kernel
def solve(solver: Solver, payoffs: Array, legal: Array, rng: Array, world: int, profile: Array) -> float:
    """Write one game's profile, and return its regret: 0 for an equilibrium."""
    _scan(solver.joint, payoffs, legal, solver.regrets)
    best = _select(payoffs, solver.regrets, rng, world)
    pure = solver.regrets[best] <= TOLERANCE
    if not pure and len(payoffs) == 2 and lemke_howson(solver.tableaux, payoffs, legal, profile):
        return 0.0
    for action in range(len(profile)):
        profile[action] = 0
    for action in solver.joint.parts[best]:
        profile[action] = 1
    return 0.0 if pure else float(solver.regrets[best])


@kernel
def expect(joint: JointActions, payoffs: Array, profile: Array, worth: Array) -> None:
    for player in range(len(worth)):
        worth[player] = 0
    for number in range(len(joint.parts)):
        chance = 1.0
        for action in joint.parts[number]:
            chance *= profile[action]
            if chance == 0:
                break
        for player in range(len(worth) if chance else 0):
            worth[player] += chance * payoffs[player, number]


@kernel
def _scan(joint: JointActions, payoffs: Array, legal: Array, regrets: Array) -> None:
    all_legal = True
    for allowed in legal:
        all_legal &= allowed
    for number in range(len(regrets)):
        regrets[number] = 0 if all_legal or is_legal(joint, number, legal) else np.inf
    for player in range(len(payoffs)):
        player_payoffs, stride = payoffs[player], np.uint64(joint.strides[player])
        allowed = legal[joint.bounds[player] : joint.bounds[player + 1]]
        block = stride * np.uint64(len(allowed))
        for outer in range(np.uint64(0), np.uint64(len(regrets)), block):
            for first in range(outer, outer + stride):
                top = np.float32(-np.inf)
                for action in range(np.uint64(len(allowed))):
                    top = max(top, player_payoffs[first + action * stride]) if allowed[action] else top
                for number in range(first, first + block, stride):
                    regrets[number] = max(regrets[number], top - player_payoffs[number])


@kernel
def _select(payoffs: Array, regrets: Array, rng: Array, world: int) -> int:
    best, least, highest, ties = 0, np.inf, -np.inf, 0
    for number in range(len(regrets)):
        regret = max(float(regrets[number]), TOLERANCE)
        if regret > least or regret == np.inf:
            continue
        total = 0.0
        for player in range(len(payoffs)):
            total += payoffs[player, number]
        if regret < least or total > highest:
            best, least, highest, ties = number, regret, total, 1
        elif total == highest and world != FIXED_RULE:
            ties += 1
            best = number if random_below(rng, world, ties) == 0 else best
    return best


@kernel
def _draw(bounds: Array, rng: Array, world: int, profile: Array) -> None:
    for player in range(len(bounds) - 1):
        left, chosen = random_uniform(rng, world), bounds[player]
        for action in range(bounds[player], bounds[player + 1]):
            chosen = action if left >= 0 and profile[action] > 0 else chosen
            left -= profile[action]
            profile[action] = 0
        profile[chosen] = 1


@kernel
def _solve_each(
    solver: Solver, payoffs: Array, legal: Array, rng: Array, profiles: Array, regrets: Array
) -> None:
    for game in range(len(legal)):
        world = game if len(rng) else FIXED_RULE
        regrets[game] = solve(solver, payoffs[game], legal[game], rng, world, profiles[game])
        if len(rng):
            _draw(solver.joint.bounds, rng, game, profiles[game])


@kernel
def _expect_each(joint: JointActions, payoffs: Array, profiles: Array, worth: Array) -> None:
    for game in range(len(profiles)):
        expect(joint, payoffs[game], profiles[game], worth[game])


@kernel
def _best_reply(
    bounds: Array, linked: Array, terms: Array, legal: Array, played: Array, head: int
) -> tuple[int, float]:
    """The head's best action against the others' that are chosen so far, and its gain over its own."""
    best, top, present = bounds[head], -np.inf, -np.inf
    for action in range(bounds[head], bounds[head + 1]):
        value = float(terms[action, action])
        for other in range(len(played)):
            if other != head and linked[head, other] and played[other] >= 0:
                value += terms[action, played[other]]
        if legal[action] and value > top:
            best, top = action, value
        present = value if action == played[head] else present
    return best, top - present


@kernel
def _sweep_each(
    bounds: Array, linked: Array, terms: Array, legal: Array, played: Array, actions: Array, regrets: Array
) -> None:
    for game in range(len(legal)):
        for head in range(len(played)):
            played[head] = -1
        for sweep in range(_SWEEPS):
            for head in range(len(played)):
                played[head] = _best_reply(bounds, linked, terms[game], legal[game], played, head)[0]
            regret = 0.0
            for head in range(len(played)):
                regret = max(regret, _best_reply(bounds, linked, terms[game], legal[game], played, head)[1])
            if sweep == 0 or regret < regrets[game]:
                regrets[game] = regret if regret > TOLERANCE else 0
                for head in range(len(played)):
                    actions[game, head] = played[head]
            if regret <= TOLERANCE:
                break
