"""Who plays which agents: the plan for all worlds, and the draws in each world of one batch."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.assembly import Step
from gridfolk.engine import Array, WorldSpec, derive_seed, kernel, new_streams, random_below
from gridfolk.policies.policy import Explanation, Player, Policy

_VERSIONS_AT_ONCE = 4
_TURN_STEPS = 100
"""Each version in play costs a call at every step, so training's new episodes draw from only a few of a
member's versions, which change this often."""


class Member(NamedTuple):
    name: str
    versions: Sequence[Policy]
    """One policy, or a learner's snapshots, or none to leave the seat to the learner."""
    growing: bool = False
    """Whether more versions may be appended. It may then have none until the first step."""


class Seat(NamedTuple):
    """Agents that one member plays in each episode. A member that is listed twice is twice as likely."""

    name: str
    agents: tuple[int, ...]
    members: tuple[Member, ...]

    @classmethod
    def of(cls, name: str, agents: Iterable[int], policy: Policy) -> Self:
        agents = tuple(agents)
        return cls(name, agents, (Member(policy.style(agents), [policy]),))

    @property
    def is_pool(self) -> bool:
        return len({member.name for member in self.members}) > 1

    def __str__(self) -> str:
        names = ", ".join(dict.fromkeys(member.name for member in self.members))
        return f"{'one of ' * self.is_pool}{names} for {self.name}"


class PolicyMap:
    """Fixed policies for the agents of a world. A later seat takes its agents from any earlier one."""

    def __init__(self, spec: WorldSpec, seats: Iterable[Seat] = ()) -> None:
        self.spec, self.seats = spec, list[Seat]()
        for seat in seats:
            self.seats = [*self._without(seat.agents), seat]
        self.seats.sort(key=lambda seat: seat.agents)

    def with_seats(self, seats: Iterable[Seat]) -> "PolicyMap":
        return PolicyMap(self.spec, [*self.seats, *seats])

    def without(self, agents: Sequence[int]) -> "PolicyMap":
        return PolicyMap(self.spec, self._without(agents))

    def policies(self) -> list[Policy]:
        return [policy for seat in self.seats for member in seat.members for policy in member.versions]

    @property
    def needs_state(self) -> bool:
        return any(policy.needs_state for policy in self.policies())

    def actor(self, num_envs: int, seed: int) -> "Seating":
        return Seating(self, num_envs, seed)

    def __str__(self) -> str:
        return " and ".join(map(str, self.seats))

    def _without(self, agents: Sequence[int]) -> Iterator[Seat]:
        for seat in self.seats:
            left = tuple(agent for agent in seat.agents if agent not in agents)
            if left == seat.agents:
                yield seat
            elif left:
                yield seat._replace(name=self.spec.title_of(left), agents=left)


class Seating:
    """A policy map at work in one batch. Called with a step and `starts`, it gives the actions by group."""

    def __init__(self, policies: PolicyMap, num_envs: int, seed: int) -> None:
        self._spec = spec = policies.spec
        heads = max(len(group.heads) for group in spec.groups)
        self._actions = np.zeros((num_envs + 1, len(spec.agents), heads), np.int32)
        self.actions = {
            group.name: self._actions[:-1, group.members, slice(len(group.heads)) if group.multi_head else 0]
            for group in spec.groups
        }
        """`play` leaves the entries of open seats as they are."""
        self.open = np.ones((num_envs, len(spec.agents)), bool)
        """The seats in which no fixed policy sits, in the present episodes."""
        self._pools = [_Pool(seat, self.open, seed) for seat in policies.seats]
        self._drawn = False

    def __call__(self, step: Step, starts: Array) -> dict[str, Array]:
        self.play(step, starts)
        return {name: actions.copy() for name, actions in self.actions.items()}

    def draw(self, starts: Array) -> None:
        """Fill the seats of the episodes that start. Until `play`, calling it again does nothing."""
        if not self._drawn:
            for pool in self._pools:
                pool.draw(starts)
        self._drawn = True

    def play(self, step: Step, starts: Array) -> None:
        self.draw(starts)
        for pool in self._pools:
            for player, worlds in pool.at_work():
                player.act(step, starts, worlds, self._actions)
        self._drawn = False

    def explain(self, step: Step, starts: Array) -> Explanation:
        """Call it before acting on the step. Worlds in which an agent has nothing to explain hold NaN."""
        self.draw(starts)
        found: Explanation = {}
        for player, worlds in (pair for pool in self._pools for pair in pool.at_work()):
            for agent, parts in player.explain(step, starts, worlds).items():
                for key, values in parts.items():
                    blank = np.full((len(starts), *values.shape[1:]), np.nan, np.float32)
                    whole = found.setdefault(agent, {}).setdefault(key, blank)
                    rows = np.arange(len(starts)) if worlds is None else worlds
                    whole[rows[rows >= 0]] = values[rows >= 0]
        return found

    def drawn(self) -> dict[str, dict[str, Array]]:
        """For each pool and each of its members, bool (B,): the present episodes that it plays."""
        return {
            pool.seat.name: {member.name: pool.member == at for at, member in enumerate(pool.members)}
            for pool in self._pools
            if pool.seat.is_pool
        }

    def playing(self, world: int) -> dict[str, str]:
        """By agent, what plays it in one world's present episode."""
        return {
            self._spec.agents[agent]: pool.members[pool.member[world]].name
            for pool in self._pools
            for agent in pool.seat.agents
        }

    @property
    def python_passes(self) -> dict[str, float]:
        players = (player for pool in self._pools for player in pool.players.values())
        return {name: seconds for player in players for name, seconds in player.python_passes.items()}

    @property
    def compiling(self) -> dict[str, str]:
        players = (player for pool in self._pools for player in pool.players.values())
        return {name: reason for player in players for name, reason in player.compiling.items()}

    def state_dict(self) -> Tree:
        return {"open": self.open.copy(), "pools": [pool.state_dict() for pool in self._pools]}

    def load_state_dict(self, state: Tree) -> None:
        self.open[...] = state["open"]
        for pool, saved in zip(self._pools, state["pools"], strict=True):
            pool.load_state_dict(saved)


class _Pool:
    """One seat in every world. Version v of member m has the number m + v * members, and its own player."""

    def __init__(self, seat: Seat, open_seats: Array, seed: int) -> None:
        self.seat, self._open, self._agents, count = seat, open_seats, np.array(seat.agents), len(open_seats)
        self.members = list({member.name: member for member in seat.members}.values())
        names = [member.name for member in self.members]
        self._listed = np.array([names.index(member.name) for member in seat.members])
        self._is_open = np.array([not (member.versions or member.growing) for member in self.members])
        self._seed = seed
        self.players: dict[int, Player] = {}
        self._number, self._place = np.zeros(count, np.int32), np.full(count, -1, np.int32)
        """For each world: its player, and its place in that player's row of `_worlds`."""
        self._worlds = np.full((len(names), count), -1, np.int32)
        self._rng = new_streams(seed, count, f"pool of {seat.name}")
        self._steps = 0
        self._single = len(names) == 1 and len(seat.members[0].versions) == 1 and not seat.members[0].growing
        self._tickets = np.zeros(0, np.int32)

    @property
    def member(self) -> Array:
        """int (B,): the index in `members` of the one that plays each world."""
        return self._number % len(self.members)

    def draw(self, starts: Array) -> None:
        most = max(1, *(len(member.versions) for member in self.members))
        if (missing := most * len(self.members) - len(self._worlds)) > 0:
            self._worlds = np.pad(self._worlds, ((0, missing), (0, 0)), constant_values=-1)
        if self._steps % _TURN_STEPS == 0:
            self._tickets = self._new_tickets()
        if not self._steps:
            _take_places(np.ones_like(starts), self._first_numbers(), self._number, self._place, self._worlds)
        elif len(self._worlds) > 1:
            wanted = self._number.copy()
            _draw(starts, self._rng, self._tickets, wanted)
            _take_places(starts, wanted, self._number, self._place, self._worlds)
        if not self._steps or self._is_open.any():
            self._open[:, self._agents] = self._is_open[self.member][:, None]
        self._steps += 1

    def at_work(self) -> Iterator[tuple[Player, Array | None]]:
        if self._single:
            yield self._player(0), None
            return
        for number, used in enumerate(_count_places(self._number, self._place, len(self._worlds)).tolist()):
            if used and not self._is_open[number % len(self.members)]:
                yield self._player(number), self._worlds[number, :used]

    def _player(self, number: int) -> Player:
        if number not in self.players:
            version, member = divmod(number, len(self.members))
            seed = self._seed if self._single else derive_seed(self._seed, self.seat.name, number)
            policy = self.members[member].versions[version]
            self.players[number] = policy.player(self.seat.agents, len(self._number), seed)
        return self.players[number]

    def _versions(self, members: Array) -> Array:
        return np.array([max(1, len(member.versions)) for member in self.members])[members]

    def _first_numbers(self) -> Array:
        """Every entry once in each run of as many worlds, so that even a short evaluation meets them all."""
        count, size = len(self._number), len(self._listed)
        keys = new_streams(self._seed, -(-count // size) * size, f"first draws of {self.seat.name}")
        members = self._listed[np.argsort(keys.reshape(-1, size)).ravel()[:count]]
        versions = (self._rng % self._versions(members).astype(np.uint64)).astype(np.int32)
        numbers: Array = (members + versions * len(self.members)).astype(np.int32)
        return numbers

    def _new_tickets(self) -> Array:
        members = self._listed.repeat(_VERSIONS_AT_ONCE)
        random = np.random.default_rng(derive_seed(self._seed, self.seat.name, "versions", self._steps))
        tickets: Array = members + random.integers(self._versions(members)) * len(self.members)
        return tickets.astype(np.int32)

    def state_dict(self) -> Tree:
        arrays = (self._number, self._place, self._worlds, self._rng, self._tickets)
        players = [[number, player.state_dict()] for number, player in self.players.items()]
        return {"steps": self._steps, "arrays": [array.copy() for array in arrays], "players": players}

    def load_state_dict(self, state: Tree) -> None:
        self._steps, self.players = state["steps"], {}
        self._number, self._place, self._worlds, self._rng, self._tickets = map(np.array, state["arrays"])
        for number, saved in state["players"]:
            self._player(number).load_state_dict(saved)


@kernel
def _draw(starts: Array, rng: Array, tickets: Array, drawn: Array) -> None:
    for world in range(len(starts)):
        if starts[world]:
            drawn[world] = tickets[random_below(rng, world, len(tickets))]


@kernel(allocates=True)
def _take_places(starts: Array, wanted: Array, number: Array, place: Array, worlds: Array) -> None:
    """Each world that starts leaves its player, and takes the first empty place of the one it wants."""
    for world in range(len(starts)):
        if starts[world] and place[world] >= 0:
            worlds[number[world], place[world]] = -1
    searched = np.zeros(len(worlds), np.int32)
    for world in range(len(starts)):
        if starts[world]:
            player = number[world] = wanted[world]
            while worlds[player, searched[player]] >= 0:
                searched[player] += 1
            place[world] = searched[player]
            worlds[player, place[world]] = world


@kernel(allocates=True)
def _count_places(number: Array, place: Array, players: int) -> Array:
    """How far each player's row of places is in use."""
    used = np.zeros(players, np.int32)
    for world in range(len(number)):
        used[number[world]] = max(used[number[world]], place[world] + 1)
    return used
