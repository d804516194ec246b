"""An income tax with brackets, collected at the end of each period."""

from functools import partial
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import Array, Arrays, Compiled, Rows, run_calls
from gridfolk.worlds.economy.api.agents import PLANNER_CLASS, PLANNER_IDX
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER, PLANNER_VIEWS
from gridfolk.worlds.economy.api.entities import COIN
from gridfolk.worlds.economy.api.module import (
    ONE_ROW,
    Kernels,
    first_world,
    observations_by_idx,
    on_arrays,
    overrides,
    run_kernels,
    run_on_world,
)
from gridfolk.worlds.economy.builtin_components import saez, tax_rules as rules
from gridfolk.worlds.economy.builtin_components.saez_methods import SAEZ_HOOKS, SaezMethods
from gridfolk.worlds.economy.builtin_components.tax_options import (
    FEDERAL,
    FEDERAL_RATES,
    PLANNED,
    SAEZ,
    TaxOptions,
    bracket_cutoffs,
    bracket_labels,
    rate_grid,
)
from gridfolk.worlds.economy.runtime.calls import bound_calls
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs

_SCHEDULE = ("curr_marginal_rates", "marginal_rate")


@component_registry.add
class PeriodicBracketTax(SaezMethods, BuiltInComponent):
    """Taxes each period's income at marginal rates, and returns the revenue in equal lump sums."""

    name = "PeriodicBracketTax"
    component_type = "PeriodicTax"
    required_entities = ["Coin"]
    agent_subclasses = ["BasicMobileAgent", "BasicPlanner"]
    _arguments = TaxOptions
    _log_names = ("taxes", "all_effective_tax_rates")
    _relies_on = {
        "component_step": (*_SCHEDULE, "taxes_due", "enact_taxes", "set_new_period_rates_model", *SAEZ_HOOKS),
        "generate_observations": _SCHEDULE,
        "get_metrics": ("component_step", "enact_taxes"),
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.disable_taxes:
            self.rate_min = self.rate_max = 0.0
        spacing = (self.bracket_spacing, self.n_brackets, self.top_bracket_cutoff, self.usd_scaling)
        self.bracket_cutoffs = bracket_cutoffs(*spacing)
        self.n_brackets: int = len(self.bracket_cutoffs)
        self.top_bracket_cutoff: float = float(self.bracket_cutoffs[-1])
        self._labels = bracket_labels(self.bracket_cutoffs)
        self._grid = rate_grid(self.rate_min, self.rate_max, self.rate_disc)
        self._global_buffer = np.zeros((0, 2))
        n, brackets, columns = self.n_agents, self.n_brackets, len(rules.BILL_COLUMNS)
        self.declare_arrays(
            lasting=("saez_buffer", "saez_counts", "saez_average", "elasticity"),
            tax_clock=((), np.int32, 1),
            tax_rates=((brackets,),),
            tax_cap=((),),
            tax_baseline=((n,),),
            tax_bill=((n, columns),),
            tax_totals=((n, columns),),
            collections=((), np.int64),
            sorted_incomes=((n,),),
            bracket_totals=((brackets, 2),),
            saez_buffer=((saez.BUFFER_SIZE if self.tax_model == SAEZ else 0, 2),),
            saez_counts=((2,), np.int64),
            saez_average=((brackets,),),
            elasticity=((2,), np.float64, 0.5),
        )
        self._show_first_rates(self.world.arrays, ONE_ROW)

    def get_n_actions(self, agent_cls_name: str) -> list[tuple[str, int]] | None:
        if agent_cls_name != PLANNER_CLASS or self.tax_model != PLANNED or self.disable_taxes:
            return None
        return [(f"TaxIndexBracket_{label}", len(self._grid)) for label in self._labels]

    @property
    def curr_marginal_rates(self) -> Array:
        self.world._sync.write_back()
        return self._own(self.world.arrays).tax_rates[0].copy()

    def taxes_due(self, income: float) -> float:
        """The tax on a period's income at the present rates."""
        return float(rules.taxes_due(self._cutoffs(), self._rates(), float(income)))

    def marginal_rate(self, income: float) -> float:
        return float(rules.marginal_rate(self._cutoffs(), self._rates(), float(income)))

    def _per_bracket(self, name: str, values: Any) -> Array:
        array = np.ascontiguousarray(values, np.float64)
        if array.shape != (len(self._labels),):
            raise InputError(f"must hold one number for each of the {len(self._labels)} brackets", [name])
        return array

    def _cutoffs(self) -> Array:
        cutoffs = self._per_bracket("bracket_cutoffs", self.bracket_cutoffs)
        if not 0 < cutoffs[-1] < np.inf:
            raise InputError(f"must end with a positive number, not {cutoffs[-1]}", ["bracket_cutoffs"])
        return cutoffs

    def _rates(self) -> Array:
        return self._per_bracket("curr_marginal_rates", self.curr_marginal_rates)

    def _annealing(self) -> dict[str, float]:
        warmup, slope = self.tax_annealing_schedule or (-np.inf, 1)
        return {"warmup": float(warmup), "slope": float(slope)}

    def additional_reset_steps_batch(self, state: Arrays, rows: Rows) -> None:
        run_kernels(self, PeriodicBracketTax._opening_books, state, rows)
        self._show_first_rates(state, rows)

    def _opening_books(self, state: Any) -> Kernels:
        yield rules.open_books

    def _show_first_rates(self, state: Arrays, rows: Rows) -> None:
        if self.tax_model == PLANNED:
            self._own(state).tax_rates[rows] = self._grid[0]
        else:
            run_kernels(self, PeriodicBracketTax._setting_given_rates, state, rows)

    def _setting_given_rates(self, state: Any) -> Kernels:
        yield from self._capping(state)
        if self.tax_model == SAEZ:
            yield Compiled(rules.set_given_rates, schedules="saez_average")
        else:
            rates = FEDERAL_RATES if self.tax_model == FEDERAL else self.fixed_bracket_rates
            yield Compiled(
                rules.set_given_rates, schedules=self._per_bracket("fixed_bracket_rates", rates)[None]
            )

    def _capping(self, state: Any) -> Kernels:
        yield Compiled(rules.set_cap, rate_max=float(self.rate_max), **self._annealing())

    def _setting_rates(self, state: Any) -> Kernels:
        """For the worlds whose period starts."""
        if self.tax_model == PLANNED:
            yield Compiled(rules.set_chosen_rates, grid=self._grid)
        elif self.tax_model == SAEZ:
            yield from self._capping(state)
            yield Compiled(
                saez.set_saez_rates,
                cutoffs=self._cutoffs(),
                rate_min=float(self.rate_min),
                pooled=self._global_buffer,
                fixed_elasticity=-1.0 if self.saez_fixed_elas is None else float(self.saez_fixed_elas),
                uniform_weights=self.pareto_weight_type == "uniform",
            )
        else:
            yield from self._setting_given_rates(state)

    def component_step_kernels(self, state: Any) -> Kernels:
        period = int(self.period)
        yield from self._setting_rates(state)
        yield Compiled(rules.assess, period=period, cutoffs=self._cutoffs())
        yield from self._collecting(state, period, state.tax_rates)
        yield Compiled(rules.tick, period=period)

    def _collecting(self, state: Any, day: int, schedule: Array) -> Kernels:
        """In the worlds whose clock has reached `day`."""
        yield Compiled(rules.collect, day=day, keep_revenue=bool(self.keep_revenue))
        yield from self._recording(state, day, schedule)

    def _anticipating(self, horizon: int) -> Compiled:
        """For the scenario to run, so it names this component's own arrays."""
        own = {
            name: (self._renamed or {}).get(name, name) for name in ("tax_clock", "tax_baseline", "tax_rates")
        }
        terms = {
            "cutoffs": self._cutoffs(),
            "keep_revenue": bool(self.keep_revenue),
            "served": self._served_mask(),
        }
        return Compiled(rules.anticipate, period=int(self.period), horizon=int(horizon), **terms, **own)

    def _recording(self, state: Any, day: int, schedule: Array) -> Kernels:
        yield Compiled(rules.record, day=day, cutoffs=self._cutoffs(), schedule=schedule)

    def component_step(self) -> None:
        """Through the methods below, for a subclass that overrides one."""
        self.world._sync.write_back()
        clock, logged = self._own(self.world.arrays).tax_clock, len(self._log_entries())
        if clock[0] == 1 and self.tax_model == PLANNED:
            self.set_new_period_rates_model()
        elif clock[0] == 1 and self.tax_model == SAEZ and overrides(self, PeriodicBracketTax, SAEZ_HOOKS):
            self.compute_and_set_new_period_rates_from_saez_formula()
        elif clock[0] == 1:
            run_on_world(self, PeriodicBracketTax._setting_rates)
        if clock[0] >= self.period:
            self.enact_taxes()
            self._record_logged_bills()
        if len(self._log_entries()) == logged:
            self._log_entries().append([])
        self.world._sync.write_back(recall=True)
        rules.tick(ONE_ROW, clock, int(self.period))

    def set_new_period_rates_model(self) -> None:
        """On the first step of a period, take the rates that the planner chose."""
        run_on_world(self, PeriodicBracketTax._setting_rates)

    def _incomes(self) -> list[float]:
        """What each agent has earned so far in this period."""
        self.world._sync.write_back()
        baselines = self._own(self.world.arrays).tax_baseline[0].tolist()
        return [
            a.total_endowment(COIN) - start for a, start in zip(self.world.agents, baselines, strict=True)
        ]

    def enact_taxes(self) -> None:
        """Collect `taxes_due` on each agent's income since the last collection, and hand out the revenue."""
        bills = [
            (income, self.taxes_due(income), self.marginal_rate(income)) if served else (0, 0, 0)
            for income, served in zip(self._incomes(), self._served_mask(), strict=True)
        ]
        schedule = self._rates()
        self.world._sync.write_back(recall=True)
        self._own(self.world.arrays).tax_bill[0, :, : rules.MARGINAL_RATE + 1] = bills
        self._run_now(PeriodicBracketTax._collecting, schedule)
        self._log_entries().append(self._bills(schedule))

    def _run_now(self, declare: Any, schedule: Array) -> None:
        """Whatever the clock shows."""
        on_arrays(
            self.world,
            lambda state, rows: run_calls(bound_calls(self, declare, state, {}, 0, schedule[None]), rows),
        )

    def _record_logged_bills(self) -> None:
        """A subclass that collects by itself may have logged bills that no kernel counted."""
        arrays, names = self._own(self.world.arrays), [agent.agent_name for agent in self.world.agents]
        days = [day for day in self._log_entries() if isinstance(day, dict) and day.keys() >= {*names}]
        for day in days[arrays.collections.item(0) :]:
            self.world._sync.write_back(recall=True)
            arrays.tax_bill[0] = [[day[name].get(key, 0) for key in rules.BILL_COLUMNS] for name in names]
            schedule = self._per_bracket("schedule", day.get("schedule", self._rates()))
            self._run_now(PeriodicBracketTax._recording, schedule)

    def _bills(self, schedule: Array) -> dict[str, Any]:
        lines = enumerate(self._own(self.world.arrays).tax_bill[0].tolist())
        bills = {str(agent): dict(zip(rules.BILL_COLUMNS, line, strict=True)) for agent, line in lines}
        return {"schedule": schedule.copy(), "cutoffs": self._cutoffs().copy(), **bills}

    def dense_log_entry(self, state: Arrays) -> Any:
        collected = state.tax_clock.item(0) == 1 and state.collections.item(0)
        return self._bills(state.tax_rates[0]) if collected else []

    def get_dense_log(self) -> list[Any] | None:
        return None if self.disable_taxes else super().get_dense_log()

    def observation_fields(self, compact: bool) -> FieldSpecs:
        sizes = {"curr_rates": FieldSpec((len(self._labels),)), "last_incomes": FieldSpec((self.n_agents,))}
        shared = {key: sizes.get(key, FieldSpec()) for key in rules.PERIOD_KEYS}
        views = dict.fromkeys(rules.VIEW_KEYS, FieldSpec())
        return {AGENTS: {**shared, "marginal_rate": FieldSpec()}, PLANNER: shared, PLANNER_VIEWS: views}

    def generate_observations_kernels(self, state: Any) -> Kernels:
        yield Compiled(rules.observe_tax, period=int(self.period), cutoffs=self._cutoffs())

    def generate_observations(self) -> Any:
        observations = observations_by_idx(self, on_arrays(self.world, self.generate_observations_batch))
        observations[PLANNER_IDX]["curr_rates"] = self._rates().copy()
        for idx, income in enumerate(self._incomes()):
            if str(idx) in observations:
                rate = self.marginal_rate(income)
                observations[str(idx)].update(curr_rates=self._rates().copy(), marginal_rate=rate)
                observations[f"{PLANNER_IDX}{idx}"]["curr_marginal_rate"] = rate
        return observations

    def generate_masks_kernels(self, state: Any) -> Kernels:
        yield Compiled(rules.allow_rates, grid=self._grid, **self._annealing())

    def get_metrics(self) -> dict[str, float]:
        labels = self.world.arrays.labels.copy()
        self._record_logged_bills()
        self.world.arrays.labels[:] = labels
        return first_world(self, on_arrays(self.world, partial(PeriodicBracketTax.get_metrics_batch, self)))

    def get_metrics_batch(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        arrays, served, metrics = self._own(state), self._served_mask(), {}
        brackets, totals, n = arrays.bracket_totals[rows], arrays.tax_totals[rows][:, served], served.sum()
        collections = np.where(arrays.collections[rows] > 0, arrays.collections[rows], np.nan)
        occupancy = np.nan_to_num(brackets[..., rules.OCCUPANTS] / collections[:, None] / n)
        for bracket, label in enumerate(self._labels):
            metrics[f"avg_bracket_rate/{label}"] = brackets[:, bracket, rules.RATE_SUM] / collections
            metrics[f"bracket_occupancy/{label}"] = occupancy[:, bracket]
        if self.disable_taxes:
            return metrics
        metrics["avg_effective_tax_rate"] = totals[..., rules.EFFECTIVE_RATE].mean(axis=1) / collections
        metrics["total_collected_taxes"] = totals[..., rules.PAID].sum(axis=1)
        coin = self.world._total_coin(state, rows)[:, served]
        for name, agents in (("poorest", coin.argmin(axis=1)), ("richest", coin.argmax(axis=1))):
            theirs = totals[np.arange(len(rows)), agents]
            metrics[f"avg_tax_rate/{name}"] = theirs[:, rules.PAID] / np.maximum(
                0.001, theirs[:, rules.INCOME]
            )
        if self.tax_model == SAEZ:
            metrics["saez/estimated_elasticity"] = arrays.elasticity[rows, saez.PREVIOUS]
        return metrics

    def _outcomes(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        paid = self._own(state).tax_totals[rows, :, rules.PAID]
        return {"income": self._net_taxes(state, rows), "tax_paid": paid}

    def _net_taxes(self, state: Arrays, rows: Rows) -> Array:
        """(len(rows), n): what each agent has paid in this episode, less what it got back."""
        totals = self._own(state).tax_totals[rows]
        return totals[..., rules.PAID] - totals[..., rules.LUMP_SUM]
