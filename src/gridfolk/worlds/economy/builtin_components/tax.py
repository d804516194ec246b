"""An income tax with brackets, collected at the end of each period."""

from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import Array, Arrays, Calls, Rows, run_calls
from gridfolk.worlds.economy.api.agents import PLANNER_IDX
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER, PLANNER_VIEWS
from gridfolk.worlds.economy.api.entities import COIN
from gridfolk.worlds.economy.api.module import ONE_ROW, observations_by_idx, on_arrays
from gridfolk.worlds.economy.builtin_components import saez, tax_rules as rules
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
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs, OutputBuffers

_SCHEDULE = ("curr_marginal_rates", "marginal_rate")


@component_registry.add
class PeriodicBracketTax(BuiltInComponent):
    """Taxes each period's income at marginal rates, and returns the revenue in equal lump sums."""

    name = "PeriodicBracketTax"
    component_type = "PeriodicTax"
    required_entities = ["Coin"]
    agent_subclasses = ["BasicMobileAgent", "BasicPlanner"]
    _actor = "BasicPlanner"
    _arguments = TaxOptions
    _also_reads = ("bracket_cutoffs", "_global_buffer")
    _lasting = ("saez_buffer", "saez_counts", "saez_average", "elasticity")
    _relies_on = {
        "component_step": (*_SCHEDULE, "taxes_due", "enact_taxes"),
        "generate_observations": _SCHEDULE,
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
        self._declare(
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

    def _actions(self) -> list[tuple[str, int]] | None:
        if self.tax_model != PLANNED or self.disable_taxes:
            return None
        return [(f"TaxIndexBracket_{label}", len(self._grid)) for label in self._labels]

    @property
    def curr_marginal_rates(self) -> Array:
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

    def _annealing(self) -> tuple[float, float]:
        warmup, slope = self.tax_annealing_schedule or (-np.inf, 1)
        return float(warmup), float(slope)

    def _coin_held(self, state: Arrays) -> tuple[Array, Array, Array, int]:
        return self._own(state).tax_baseline, state.inventory, state.escrow, self.world._coin

    def _ledger(self, state: Arrays) -> tuple[Array, Array, Array, Array, Array]:
        own = self._own(state)
        return own.collections, own.tax_bill, own.tax_totals, own.sorted_incomes, own.bracket_totals

    def additional_reset_steps_batch(self, state: Arrays, rows: Rows) -> None:
        rules.open_books(rows, self._own(state).tax_clock, *self._coin_held(state), *self._ledger(state))
        self._show_first_rates(state, rows)

    def _show_first_rates(self, state: Arrays, rows: Rows) -> None:
        if self.tax_model == PLANNED:
            self._own(state).tax_rates[rows] = self._grid[0]
        else:
            run_calls(self._setting_given_rates(state), rows)

    def _setting_given_rates(self, state: Arrays) -> Calls:
        own, given = (
            self._own(state),
            FEDERAL_RATES if self.tax_model == FEDERAL else self.fixed_bracket_rates,
        )
        lines = (
            own.saez_average
            if self.tax_model == SAEZ
            else self._per_bracket("fixed_bracket_rates", given)[None]
        )
        yield from self._capping(state)
        yield rules.set_given_rates, own.tax_clock, own.tax_rates, own.tax_cap, lines

    def _capping(self, state: Arrays) -> Calls:
        yield (
            rules.set_cap,
            self._own(state).tax_cap,
            state.completions,
            *self._annealing(),
            float(self.rate_max),
        )

    def _setting_rates(self, state: Arrays) -> Calls:
        """For the worlds whose period starts."""
        own = self._own(state)
        if self.tax_model == PLANNED:
            chosen = (state.planner_choice, self._columns[0], self._grid)
            yield rules.set_chosen_rates, own.tax_clock, own.tax_rates, *chosen
        elif self.tax_model == SAEZ:
            yield from self._capping(state)
            schedule = (own.tax_clock, own.tax_rates, self._cutoffs(), float(self.rate_min), own.tax_cap)
            memory = (own.saez_buffer, own.saez_counts, self._global_buffer, own.elasticity, own.saez_average)
            fixed = -1.0 if self.saez_fixed_elas is None else float(self.saez_fixed_elas)
            uniform = self.pareto_weight_type == "uniform"
            yield saez.set_saez_rates, state.rng, *schedule, *memory, fixed, uniform
        else:
            yield from self._setting_given_rates(state)

    def _is_tax_day(self) -> bool:
        return bool(self._own(self.world.arrays).tax_clock.item(0) >= self.period)

    def component_step(self) -> None:
        on_arrays(self.world, lambda state, rows: run_calls(self._setting_rates(state), rows))
        if self._is_tax_day():
            self.enact_taxes()
        rules.tick(ONE_ROW, self._own(self.world.arrays).tax_clock, int(self.period))
        self._note_step(self.world.arrays)

    def component_step_batch(self, state: Arrays, rows: Rows) -> None:
        single = self.world._events is not None
        due = not single or self._is_tax_day()
        run_calls(self._stepping(state, due), rows)
        if single and due:
            self._log_bills(self._own(state).tax_rates)
        self._note_step(state)

    def _stepping(self, state: Arrays, may_be_due: bool = True) -> Calls:
        own, period = self._own(state), int(self.period)
        yield from self._setting_rates(state)
        if may_be_due:
            schedule = (self._cutoffs(), own.tax_rates, own.tax_bill)
            yield rules.assess, own.tax_clock, period, *self._coin_held(state), *schedule
            yield from self._collecting(state, period, own.tax_rates)
        yield rules.tick, own.tax_clock, period

    def _incomes(self) -> list[float]:
        """What each agent has earned so far in this period."""
        baselines = self._own(self.world.arrays).tax_baseline[0].tolist()
        return [
            a.total_endowment(COIN) - start for a, start in zip(self.world.agents, baselines, strict=True)
        ]

    def enact_taxes(self) -> None:
        """Collect `taxes_due` on each agent's income since the last collection, and hand out the revenue."""
        bills = [(income, self.taxes_due(income), self.marginal_rate(income)) for income in self._incomes()]
        self._own(self.world.arrays).tax_bill[0, :, : rules.MARGINAL_RATE + 1] = bills
        schedule = self._rates()[None]
        on_arrays(self.world, lambda state, rows: run_calls(self._collecting(state, 0, schedule), rows))
        self._log_bills(schedule)

    def _collecting(self, state: Arrays, day: int, schedule: Array) -> Calls:
        """In the worlds whose clock has reached `day`."""
        own = self._own(state)
        yield (
            rules.collect,
            own.tax_clock,
            day,
            *self._coin_held(state),
            own.tax_bill,
            bool(self.keep_revenue),
        )
        kept = (*self._ledger(state), own.saez_buffer, own.saez_counts, state.labels)
        yield rules.record, own.tax_clock, day, self._cutoffs(), schedule, *kept

    def _log_bills(self, schedule: Array) -> None:
        if self.world._events is not None:
            lines = enumerate(self._own(self.world.arrays).tax_bill[0].tolist())
            bills = {str(agent): dict(zip(rules.BILL_COLUMNS, line, strict=True)) for agent, line in lines}
            entry = {"schedule": schedule[0].tolist(), "cutoffs": self._cutoffs().tolist(), **bills}
            self.world._events[f"{self.name}.unlogged"] = [entry]

    def _log_entry(self, state: Arrays) -> Any:
        return (self.world._events or {}).pop(f"{self.name}.unlogged", [[]])[0]

    @property
    def _keeps_log(self) -> bool:  # type: ignore[override]
        return not self.disable_taxes

    def _observed(self, compact: bool) -> FieldSpecs:
        sizes = {"curr_rates": FieldSpec((len(self._labels),)), "last_incomes": FieldSpec((self.n_agents,))}
        shared = {key: sizes.get(key, FieldSpec()) for key in rules.PERIOD_KEYS}
        views = dict.fromkeys(rules.VIEW_KEYS, FieldSpec())
        return {AGENTS: {**shared, "marginal_rate": FieldSpec()}, PLANNER: shared, PLANNER_VIEWS: views}

    def _observing(self, state: Arrays, target: OutputBuffers) -> Calls:
        own = self._own(state)
        schedule = (self._cutoffs(), own.tax_rates, own.tax_bill, own.sorted_incomes)
        yield (
            rules.observe_tax,
            own.tax_clock,
            int(self.period),
            *self._coin_held(state),
            *schedule,
            *target[:5],
        )

    def generate_observations(self) -> Any:
        seen = observations_by_idx(self, on_arrays(self.world, self.generate_observations_batch))
        seen[PLANNER_IDX]["curr_rates"] = self._rates().copy()
        for idx, income in enumerate(self._incomes()):
            rate = self.marginal_rate(income)
            seen[str(idx)].update(curr_rates=self._rates().copy(), marginal_rate=rate)
            seen[f"{PLANNER_IDX}{idx}"]["curr_marginal_rate"] = rate
        return seen

    generate_observations_batch = BuiltInComponent.generate_observations_batch

    def _allowing(self, state: Arrays, mask: Array, starts: Array) -> Calls:
        timing = (self._own(state).tax_clock, state.completions, *self._annealing())
        yield (rules.allow_rates, *timing, self._grid, mask, self.n_agents, starts)

    def get_metrics_batch(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        own, n, metrics = self._own(state), self.n_agents, {}
        brackets, totals = own.bracket_totals[rows], own.tax_totals[rows]
        collections = np.where(own.collections[rows] > 0, own.collections[rows], np.nan)
        occupancy = np.nan_to_num(brackets[..., rules.OCCUPANTS] / collections[:, None] / n)
        for bracket, label in enumerate(self._labels):
            metrics[f"avg_bracket_rate/{label}"] = brackets[:, bracket, rules.RATE_SUM] / collections
            metrics[f"bracket_occupancy/{label}"] = occupancy[:, bracket]
        if self.disable_taxes:
            return metrics
        metrics["avg_effective_tax_rate"] = totals[..., rules.EFFECTIVE_RATE].mean(axis=1) / collections
        metrics["total_collected_taxes"] = totals[..., rules.PAID].sum(axis=1)
        coin = self.world._total_coin(state, rows)
        for name, agents in (("poorest", coin.argmin(axis=1)), ("richest", coin.argmax(axis=1))):
            theirs = totals[np.arange(len(rows)), agents]
            metrics[f"avg_tax_rate/{name}"] = theirs[:, rules.PAID] / np.maximum(
                0.001, theirs[:, rules.INCOME]
            )
        if self.tax_model == SAEZ:
            metrics["saez/estimated_elasticity"] = own.elasticity[rows, saez.PREVIOUS]
        return metrics

    def _net_taxes(self, state: Arrays, rows: Rows) -> Array:
        """(len(rows), n): what each agent has paid in this episode, less what it got back."""
        totals = self._own(state).tax_totals[rows]
        return totals[..., rules.PAID] - totals[..., rules.LUMP_SUM]

    def get_local_saez_buffer(self) -> list[list[float]]:
        """This world's newest pairs of income and marginal rate, oldest first."""
        return self._newest_samples(self.world.arrays, saez.BUFFER_SIZE).tolist()

    def _newest_samples(self, state: Arrays, count: int) -> Array:
        """Up to `count` pairs from each world."""
        own, back = self._own(state), np.arange(-min(count, saez.BUFFER_SIZE), 0)
        places = own.saez_counts[:, saez.ADDED, None] + back
        worlds, columns = np.nonzero(places >= 0)
        return own.saez_buffer[worlds, places[worlds, columns] % saez.BUFFER_SIZE]

    def set_global_saez_buffer(self, global_saez_buffer: Any) -> None:
        """From now on, estimate from these pairs and from the local ones that are added later."""
        try:
            pairs = np.array(global_saez_buffer, np.float64).reshape(len(global_saez_buffer), 2)
        except (TypeError, ValueError):
            pairs = np.array([np.nan])
        if not np.isfinite(pairs).all():
            raise InputError("must be a list of [income, marginal rate] pairs", ["global_saez_buffer"])
        self._global_buffer = pairs
        self._own(self.world.arrays).saez_counts[0, saez.UNPOOLED] = 0

    def reset_saez_buffers(self) -> None:
        self._global_buffer = np.zeros((0, 2))
        self._own(self.world.arrays).saez_counts[0] = 0
