import pickle

import numpy as np
import pytest
from small_economies import GATHER, Drizzle

import gridfolk
from gridfolk.checks import check_world
from gridfolk.worlds import economy

SMALL = {"n_agents": 3, "world_size": [5, 6], "episode_length": 12}
BUSY = [
    ("Build", {"skill_dist": "pareto", "payment_max_skill_multiplier": 2}),
    ("ContinuousDoubleAuction", {"max_bid_ask": 2}),
    ("Gather", {"skill_dist": "pareto"}),
    ("PeriodicBracketTax", {"period": 5, "usd_scaling": 10_000}),
]
RICH = {
    **SMALL,
    "components": BUSY,
    "episode_length": 60,
    "starting_agent_coin": 5,
    "energy_warmup_constant": 2,
    **{f"{good}_regen_weight": 0.5 for good in ("wood", "stone")},
    **{f"starting_{good}_coverage": 0.2 for good in ("wood", "stone")},
}


def variant(base, **attributes):
    """Register a subclass under the name "variant"."""
    registry = economy.scenarios if issubclass(base, economy.BaseEnvironment) else economy.components
    return registry.add(type("Variant", (base,), {"name": "variant", **attributes}))


def rollout(batch, steps):
    trace = []
    for _ in range(steps):
        step = batch.step(batch.sample_actions())
        trace.append(pickle.loads(pickle.dumps([step.obs, step.action_mask, step.reward.all, step.labels])))
    return trace


def started(world, count=2, **options):
    batch = gridfolk.make_batch(world, count, **options)
    batch.reset()
    return batch


@pytest.mark.parametrize(
    "options",
    [{}, {"flatten_observations": False, "full_observability": True, "multi_action_mode_agents": True}],
)
def test_the_object_api_is_world_0_of_a_batch(options):
    batch = started(economy.Uniform.name, seed=3, with_metrics=True, **RICH, **options)
    env = economy.Uniform(seed=3, **RICH, **options)
    env.reset()
    for _ in range(120):
        actions = batch.sample_actions()
        step = batch.step(actions)
        seen, paid, done, _ = env.step(
            {**dict(enumerate(actions["agents"][0])), "p": actions["planner"][0, 0]}
        )
        assert list(paid.values()) == step.reward.all[0].tolist()
        if done["__all__"]:
            np.testing.assert_equal(
                {k: step.metrics[k][0] for k in env.metrics}, env.previous_episode_metrics
            )
            seen = env.reset()
        for name, group, line in (("2", "agents", 2), ("p", "planner", 0)):
            assert seen[name].pop("action_mask").tolist() == step.action_mask[group][0, line].tolist()
            for key, value in seen[name].items():
                parts = (
                    {f"{key}-{inner}": v for inner, v in value.items()}
                    if isinstance(value, dict)
                    else {key: value}
                )
                for full, each in parts.items():
                    np.testing.assert_allclose(step.obs[group][full][0, line], each, rtol=1e-6)
    assert (
        env.previous_episode_metrics["Trade/n_trades"] and env.previous_episode_metrics["Build/total_builds"]
    )


def test_built_in_methods_give_the_same_through_python_as_through_their_kernels():
    def through_python(base, *methods):
        def passing(method):
            return lambda self, *args, **kwargs: getattr(base, method)(self, *args, **kwargs)

        return type(base.__name__, (base,), {method: passing(method) for method in methods})

    compiled = started(economy.Uniform.name, **RICH)
    shared = ("additional_reset_steps", "generate_observations")
    for name, _ in BUSY:
        economy.components.add(
            through_python(economy.components.get(name), *shared, "component_step", "generate_masks")
        )
    own = ("reset_starting_layout", "reset_agent_states", "scenario_step", "compute_reward")
    economy.scenarios.add(through_python(economy.Uniform, *shared, *own))
    python = started(economy.Uniform.name, **RICH)
    assert python.python_passes and not compiled.python_passes
    np.testing.assert_equal(rollout(python, 70), rollout(compiled, 70))


@pytest.mark.parametrize("observation", ["standard", "compact"])
def test_a_users_scenario_passes_the_contract_checks(observation):
    economy.scenarios.add(Drizzle)
    assert check_world("drizzle", {**SMALL, "observation": observation}) == []


def test_a_scenario_needs_no_options():
    economy.scenarios.add(Drizzle)
    assert gridfolk.make("Drizzle").possible_agents == ["0", "1", "2", "3"]


def test_a_snapshot_holds_what_python_keeps_on_the_scenario_and_its_agents():
    economy.scenarios.add(Drizzle)
    batch, other = (started("drizzle", seed=seed, **SMALL) for seed in (0, 1))
    rollout(batch, 5)
    other.restore(batch.snapshot())
    np.testing.assert_equal(rollout(other, 20), rollout(batch, 20))


def test_an_attribute_that_cannot_be_stored_draws_a_warning():
    variant(Drizzle, additional_reset_steps=lambda self: setattr(self, "handle", object()))
    with pytest.warns(UserWarning, match="Variant.handle"):
        started("variant", **SMALL).snapshot()


def test_what_carries_across_episodes_is_per_world_and_in_the_snapshot():
    options = {"PeriodicBracketTax": {"tax_model": "saez"}, "auto_reset": False}
    batch, other = (started("OneStepEconomy-v0", **options) for _ in range(2))
    for _ in range(3):
        rollout(batch, 2)
        batch.reset(where=np.array([True, False]))
    other.restore(batch.snapshot())
    for row, episodes in enumerate((3, 1)):
        assert (
            len(other.world.view(other.arrays, row).get_component("PeriodicTax").get_local_saez_buffer())
            == 4 * episodes
        )
    assert other.world.view(other.arrays, 0)._completions == 3


def test_a_python_hook_can_give_each_world_its_own_settings_for_a_built_in():
    def additional_reset_steps(self):
        self.get_component("Gather").move_labor = int(np.random.randint(1, 4))

    variant(Drizzle, additional_reset_steps=additional_reset_steps)
    batch = started("variant", 8, n_agents=1, world_size=[1, 2], chance=0)
    batch.step({"agents": batch.latest.action_mask["agents"][..., 1:].argmax(axis=-1) + 1})
    costs = [batch.world.view(batch.arrays, row).get_component("Gather").move_labor for row in range(8)]
    assert batch.arrays.endogenous.ravel().tolist() == costs and len(set(costs)) == 3


class Tithe(economy.BaseComponent):
    """All batch methods: action 1 gives a Coin away."""

    name = "Tithe"
    thread_safe = True
    atoms = ["player_i_gave"]

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.world.declare_field("given")

    def get_n_actions(self, agent_cls_name):
        return 1 if agent_cls_name == "BasicMobileAgent" else None

    def get_additional_state_fields(self, agent_cls_name):
        return {"given": 0} if agent_cls_name == "BasicMobileAgent" else {}

    def component_step_batch(self, state, rows):
        gives = state.choice[rows, :, self.world.choice_column("Tithe")]
        state.inventory[rows, :-1, 0] -= gives
        state.given[rows] += gives

    def generate_observations_batch(self, state, rows):
        return {"agents": {"given": state.given[rows]}, "planner_views": {"given": state.given[rows]}}

    def generate_masks_batch(self, state, rows):
        return {"agents": state.inventory[rows, :-1, :1] >= 1}

    def generate_labels_batch(self, state, rows):
        return {"player_i_gave": state.given[rows] > 0}


def test_batch_methods_run_without_python_passes_and_serve_the_object_api_too():
    economy.components.add(Tithe)
    options = {**SMALL, "components": ["Tithe"], "starting_agent_coin": 1, "flatten_observations": False}
    batch = started(economy.Uniform.name, 4, threads=2, **options)
    step = batch.step({"agents": np.tile([1, 0, 0], (4, 1))})
    assert (batch.python_passes, batch.threads) == ({}, 2)
    assert (
        step.obs["agents"]["Tithe-given"][3, :, 0].tolist()
        == step.agent_labels[3, :, -1].tolist()
        == [1, 0, 0]
    )
    assert step.action_mask["agents"][3, :, 1].tolist() == [False, True, True]
    env = economy.Uniform(**options)
    env.reset()
    seen = env.step({0: 1})[0]
    assert (
        env.world.agents[0].state["given"],
        seen["p"]["p0"]["Tithe-given"],
        seen["0"]["action_mask"][1],
    ) == (1, 1, 0)


def test_built_in_atoms_follow_the_log():
    batch, env = started(economy.Uniform.name, 1, **RICH), economy.Uniform(seed=0, **RICH)
    env.reset(force_dense_logging=True)
    labels = []
    for _ in range(60):
        actions = batch.sample_actions()
        env.step({**dict(enumerate(actions["agents"][0])), "p": actions["planner"][0, 0]})
        true = batch.step(actions).labels[0]
        labels.append(set(np.array(batch.spec.label_names)[true]) - {"timeout", "terminal"})
    log = env.previous_episode_dense_log
    for step, found in enumerate(labels):
        expected = {
            f"player_{each['agent']}_gathered_{each['resource'].lower()}" for each in log["Gather"][step]
        }
        expected |= {f"player_{each['builder']}_built" for each in log["Build"][step]}
        expected |= {
            f"player_{each[side]}_traded" for each in log["Trade"][step] for side in ("buyer", "seller")
        }
        assert found == expected | ({"tax_day"} if log["PeriodicTax"][step] else set())


@pytest.mark.parametrize(
    "labels",
    [
        {"player_i_rich": [False, True, False]},
        {"player_i_rich": {"1": True}},
        {"player_1_rich": True},
        {"player_1_rich"},
    ],
)
def test_a_scenarios_own_atoms_reach_objectives(labels):
    variant(Drizzle, generate_labels=lambda self: labels)
    batch = started("variant", objective="F player_i_rich", **SMALL)
    assert batch.step(batch.sample_actions()).satisfied.all[0].tolist() == [False, True, False]


def test_compact_adds_the_nearest_coin_to_a_scenarios_own_observations():
    def reset_agent_states(self):
        Drizzle.reset_agent_states(self)
        self.world.agents[0].state["loc"] = [2, 2]
        self.world.maps.set_point("Coin", 2, 5, 1)

    variant(Drizzle, reset_agent_states=reset_agent_states)
    seen = started("variant", n_agents=1, world_size=[5, 6], chance=0, observation="compact").latest.obs[
        "agents"
    ]
    own, coin = [0, 0, 1, 0], [0, 1 / 3, 0, 3 / 4, 0, 1 / 4, 0, 0]
    assert seen[0, 0, :12] == pytest.approx(own + coin)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            {"generate_observations": lambda self: {1: {"past": np.zeros(1 + self.world.timestep)}}},
            r"Variant.generate_observations changed key 'past' of agent 1: it was of shape \(1,\)",
        ),
        (
            {"generate_observations": lambda self: {0: {f"day{self.world.timestep}": 1}}},
            "generate_observations changed key 'day0' of agent 0: .* is now absent",
        ),
        ({"compute_reward": lambda self: {0: 0, 1: 0, "p": 0}}, "Variant.compute_reward left out agent 2"),
        ({"compute_reward": lambda self: dict.fromkeys(range(3), 0)}, "compute_reward left out agent p"),
        ({"compute_reward": lambda self: dict.fromkeys("012p", np.nan)}, "compute_reward gave agent 0 nan"),
        ({"scenario_step": lambda self: self.world.agents[1].state.update(loc=[9, 9])}, "agent 1's loc"),
    ],
)
def test_a_breach_of_the_contract_names_the_method_agent_and_key(batched, override, message):
    scenario = variant(Drizzle, **override)
    env = gridfolk.make("variant", **SMALL) if batched else scenario(GATHER, **SMALL)
    env.reset()
    with pytest.raises(gridfolk.PluginError, match=message):
        env.step({})


def test_a_failing_hook_is_reported_with_its_line():
    variant(Drizzle, scenario_step=lambda self: 1 / 0)
    with pytest.raises(
        gridfolk.PluginError, match=r"test_batch.py, line \d+: Variant.scenario_step raised ZeroD"
    ):
        rollout(started("variant", **SMALL), 1)


def test_options_named_after_components_change_add_and_remove_them():
    batch = gridfolk.make_batch(
        "GatherTradeBuild-v0", trade="no", Build={"payment": 3}, WealthRedistribution={}
    )
    env = batch.world.view(batch.arrays, 0)
    assert [each.name for each in env.components] == [
        "Build",
        "Gather",
        "PeriodicBracketTax",
        "WealthRedistribution",
    ]
    assert (env.components[0].payment, env.components[0].skill_dist) == (3, "pareto")


def test_the_benchmark_world_has_the_published_sizes():
    agents, planner = gridfolk.make_batch("GatherTradeBuild-v0").spec.groups
    assert (agents.heads, planner.heads) == ((50,), (22,) * 7)
    shapes = {key: box.shape for key, box in agents.observation_space.items()}
    assert shapes == {"flat": (136,), "time": (1,), "world-idx_map": (2, 11, 11), "world-map": (7, 11, 11)}
    assert (planner.observation_space["flat"].shape, planner.observation_space["p3"].shape) == ((86,), (6,))


def test_an_empty_subclass_and_a_view_leave_the_step_as_one_chain_over_bytes():
    plain = started(economy.Uniform.name, **RICH)
    economy.components.add(type("Gather", (economy.Gather,), {}))
    subclassed = started(economy.Uniform.name, **RICH)
    subclassed.world.view(subclassed.arrays, 0)
    assert [step.__name__ for step in subclassed.world.advance] == [
        step.__name__ for step in plain.world.advance
    ]
    assert len(subclassed.world.advance) == 2 and subclassed.arrays.layers.dtype == np.uint8
    snapshot = subclassed.snapshot()
    snapshot["arrays"]["layers"] = snapshot["arrays"]["layers"].astype(float)  # as release 1 wrote it
    subclassed.restore(snapshot)
    np.testing.assert_equal(rollout(subclassed, 130), rollout(plain, 130))


def test_a_batch_method_patched_onto_a_built_in_class_is_called(monkeypatch):
    calls = []
    monkeypatch.setattr(economy.components.get("Gather"), "component_step_batch", lambda *_: calls.append(1))
    rollout(started(economy.Uniform.name, **RICH), 3)
    assert len(calls) == 3


def test_a_setting_changed_through_a_view_counts_from_the_next_step():
    batch = started(economy.Uniform.name, **RICH)
    rollout(batch, 10)
    env = batch.world.view(batch.arrays, 0)
    for name, options in (
        ("Build", ["build_labor"]),
        ("Trade", ["order_labor"]),
        ("Gather", ["move_labor", "collect_labor"]),
    ):
        for option in options:
            setattr(env.get_component(name), option, 0)
    labor = batch.arrays.endogenous.copy()
    rollout(batch, 10)
    assert labor.any() and np.array_equal(batch.arrays.endogenous, labor)
