"""The bracket tax's Saez samples, and the steps of the formula as methods that users call or override."""

from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import Array, Arrays
from gridfolk.worlds.economy.api.component import BaseComponent
from gridfolk.worlds.economy.api.module import run_on_world
from gridfolk.worlds.economy.builtin_components import saez

SAEZ_HOOKS = (
    "compute_and_set_new_period_rates_from_saez_formula",
    "estimate_uniform_income_elasticity",
    "get_binned_saez_welfare_weight_and_pareto_params",
    "get_saez_marginal_rates",
    "bracketize_schedule",
    "saez_buffer",
)


class SaezMethods(BaseComponent):
    _global_buffer: Array

    def get_local_saez_buffer(self) -> list[list[float]]:
        """This world's newest pairs of income and marginal rate, oldest first."""
        return self._newest_samples(self.world.arrays, saez.BUFFER_SIZE).tolist()

    @property
    def saez_buffer(self) -> list[list[float]]:
        """The samples that the formula works from."""
        added = self._own(self.world.arrays).saez_counts.item(0, saez.UNPOOLED)
        return [*self._global_buffer.tolist(), *self._newest_samples(self.world.arrays, added).tolist()]

    def _newest_samples(self, state: Arrays, count: int) -> Array:
        """Up to `count` pairs from each world."""
        arrays, back = self._own(state), np.arange(-min(count, saez.BUFFER_SIZE), 0)
        places = arrays.saez_counts[:, saez.ADDED, None] + back
        worlds, columns = np.nonzero(places >= 0)
        return arrays.saez_buffer[worlds, places[worlds, columns] % saez.BUFFER_SIZE]

    def set_global_saez_buffer(self, global_saez_buffer: Any) -> None:
        """From now on, estimate from these pairs and from the local ones that are added later."""
        self._global_buffer = _pairs("global_saez_buffer", global_saez_buffer)
        self._own(self.world.arrays).saez_counts[0, saez.UNPOOLED] = 0

    def reset_saez_buffers(self) -> None:
        self._global_buffer = np.zeros((0, 2))
        self._own(self.world.arrays).saez_counts[0] = 0

    def compute_and_set_new_period_rates_from_saez_formula(
        self, update_elas_tm1: bool = True, update_log_z0_tm1: bool = True
    ) -> None:
        """Until there are 500 samples, the rates are random, and change only as a period starts."""
        samples, arrays = self.saez_buffer, self._own(self.world.arrays)
        if len(samples) < saez.BUFFER_SIZE:
            run_on_world(self, type(self)._setting_rates)  # type: ignore[attr-defined]
            return
        run_on_world(self, type(self)._capping)  # type: ignore[attr-defined]
        elasticity = arrays.elasticity[0]
        elasticity[saez.PREVIOUS] = elasticity[saez.LATEST if update_elas_tm1 else saez.PREVIOUS]
        elasticity[saez.LATEST], _ = self.estimate_uniform_income_elasticity(
            samples, elas_tm1=elasticity[saez.PREVIOUS]
        )
        binned = self.get_binned_saez_welfare_weight_and_pareto_params(np.array(samples)[:, saez.INCOME])
        used = elasticity[saez.LATEST] if self.saez_fixed_elas is None else self.saez_fixed_elas
        rates = self.bracketize_schedule(self.get_saez_marginal_rates(*binned, used), *self._bins())
        arrays.tax_rates[0] = self._per_bracket("bracketize_schedule", rates)
        saez.adopt_rates(arrays.tax_rates[0], float(self.rate_min), arrays.tax_cap[0], arrays.saez_average[0])

    def _bins(self) -> tuple[Array, Array]:
        """Their lower edges and their sizes."""
        width = self._cutoffs()[-1] / saez.BINS
        return np.arange(saez.BINS + 1) * width, np.array([*[width] * saez.BINS, np.inf])

    @staticmethod
    def estimate_uniform_income_elasticity(
        observed_incomes_and_marginal_rates: Any,
        elas_df: float = 0.98,
        elas_tm1: float = 0.5,
        log_z0_tm1: float = 0.5,
        verbose: bool = False,
    ) -> tuple[float, float]:
        """The elasticity, moved from `elas_tm1` towards a regression's slope, and the intercept."""
        pairs = _pairs("observed_incomes_and_marginal_rates", observed_incomes_and_marginal_rates)
        estimate = saez.estimate_elasticity(pairs, *map(float, (elas_df, 1 - elas_df, elas_tm1, log_z0_tm1)))
        if verbose:
            print(f"elasticity {estimate[0]:.4f}, intercept {estimate[1]:.4f}")
        return estimate

    def get_binned_saez_welfare_weight_and_pareto_params(
        self, population_incomes: Any
    ) -> tuple[Array, Array]:
        """For 100 bins below the top cutoff and one above it. An empty bin's Pareto parameter is NaN."""
        pairs = _pairs("population_incomes", [(income, 0) for income in population_incomes])
        work = np.zeros((4, saez.BINS + 2))
        saez.bin_incomes(pairs, self._cutoffs()[-1], self.pareto_weight_type == "uniform", *work)
        return work[2, :-1], work[3, :-1]

    @staticmethod
    def get_saez_marginal_rates(
        binned_gz: Any, binned_az: Any, elas: float, interpolate: bool = True
    ) -> Array:
        welfare, pareto = _equally_long(binned_gz=binned_gz, binned_az=binned_az)
        saez.binned_rates(welfare, pareto, float(elas), bool(interpolate), rates := np.empty(len(welfare)))
        return rates

    def bracketize_schedule(self, bin_marginal_rates: Any, bin_edges: Any, bin_sizes: Any) -> Array:
        """The rate in each bracket that raises as much as the bins' rates do."""
        rates, edges, sizes = _equally_long(
            bin_marginal_rates=bin_marginal_rates, bin_edges=bin_edges, bin_sizes=bin_sizes
        )
        cutoffs = self._cutoffs()
        return np.array([saez.bracket_rate(rates, edges, sizes, cutoffs, k) for k in range(len(cutoffs))])


def _pairs(name: str, values: Any) -> Array:
    try:
        pairs = np.array(values, np.float64).reshape(len(values), 2)
    except (TypeError, ValueError):
        pairs = np.array([np.nan])
    if not np.isfinite(pairs).all():
        raise InputError("must be a list of [income, marginal rate] pairs", [name])
    return pairs


def _equally_long(**vectors: Any) -> tuple[Array, ...]:
    arrays = tuple(np.array(vector, np.float64).reshape(-1) for vector in vectors.values())
    if len({len(array) for array in arrays}) > 1 or not len(arrays[0]):
        raise InputError(f"{' and '.join(vectors)} must each hold one number for every bin")
    return arrays
