"""The bracket tax's rules. `tax_clock` counts the steps of a period from 1."""

from gridfolk.engine import Array, Rows, kernel, simd
from gridfolk.worlds.economy.api.world import TAX_DAY
from gridfolk.worlds.economy.builtin_components.saez import remember

BILL_COLUMNS = ("income", "tax_paid", "marginal_rate", "effective_rate", "lump_sum")
INCOME, PAID, MARGINAL_RATE, EFFECTIVE_RATE, LUMP_SUM = range(5)
"""Columns of `tax_bill`, each agent's last, and of `tax_totals`, which counts losses as no income."""
RATE_SUM, OCCUPANTS = 0, 1
"""Columns of `bracket_totals`."""
PERIOD_KEYS = ("is_tax_day", "is_first_day", "tax_phase", "curr_rates", "last_incomes")
VIEW_KEYS = ("last_income", "last_marginal_rate", "curr_marginal_rate")
TOLERANCE = 1e-9


@kernel(inline=True)
def annealed(completions: int, warmup: float, slope: float) -> float:
    """The share of the highest rate that is allowed. Without annealing, `warmup` is minus infinity."""
    return min(1.0, max(0.0, slope * (completions - warmup)))


@kernel(inline=True, vectorize=False)
def bracket_of(cutoffs: Array, income: float) -> int:
    bracket = 0
    for higher in range(1, len(cutoffs)):
        bracket += income >= cutoffs[higher]
    return bracket


@kernel(inline=True)
def marginal_rate(cutoffs: Array, tax_rates: Array, income: float) -> float:
    return 0.0 if income < 0 else tax_rates[bracket_of(cutoffs, income)]


@kernel(inline=True, vectorize=False)
def taxes_due(cutoffs: Array, tax_rates: Array, income: float) -> float:
    due = 0.0
    for bracket in range(len(cutoffs)):
        taxed = min(income, cutoffs[bracket + 1]) if bracket + 1 < len(cutoffs) else income
        due += tax_rates[bracket] * max(0.0, taxed - cutoffs[bracket])
    return due


@kernel(inline=True)
def _payable(due: float, in_hand: float) -> float:
    return min(max(0.0, in_hand), due)


@kernel(inline=True)
def _lump_sum(revenue: float, payers: int, keep_revenue: bool) -> float:
    return 0.0 if keep_revenue else revenue / max(1, payers)


@kernel(vectorize=False)
def open_books(
    rows: Rows,
    tax_clock: Array,
    tax_baseline: Array,
    inventory: Array,
    escrow: Array,
    coin: int,
    collections: Array,
    tax_bill: Array,
    tax_totals: Array,
    sorted_incomes: Array,
    bracket_totals: Array,
) -> None:
    for world in rows:
        tax_clock[world], collections[world] = 1, 0
        for agent in range(tax_baseline.shape[1]):
            tax_baseline[world, agent] = inventory[world, agent, coin] + escrow[world, agent, coin]
            sorted_incomes[world, agent] = 0
            for column in range(len(BILL_COLUMNS)):
                tax_bill[world, agent, column] = tax_totals[world, agent, column] = 0
        for bracket in range(bracket_totals.shape[1]):
            bracket_totals[world, bracket, RATE_SUM] = bracket_totals[world, bracket, OCCUPANTS] = 0


@kernel(vectorize=False)
def set_cap(
    rows: Rows, tax_cap: Array, completions: Array, warmup: float, slope: float, rate_max: float
) -> None:
    for world in rows:
        tax_cap[world] = annealed(completions[world], warmup, slope) * rate_max


@kernel(vectorize=False)
def set_given_rates(rows: Rows, tax_clock: Array, tax_rates: Array, tax_cap: Array, schedules: Array) -> None:
    """`schedules` has a line for each world, or one for all."""
    for world in rows:
        if tax_clock[world] == 1:
            for bracket in range(tax_rates.shape[1]):
                tax_rates[world, bracket] = min(schedules[world % len(schedules), bracket], tax_cap[world])


@kernel(vectorize=False)
def set_chosen_rates(
    rows: Rows, tax_clock: Array, tax_rates: Array, planner_choice: Array, columns: Array, grid: Array
) -> None:
    for world in rows:
        if tax_clock[world] == 1:
            for bracket in range(len(columns)):
                chosen = planner_choice[world, 0, columns[bracket]]
                if 0 < chosen <= len(grid):
                    tax_rates[world, bracket] = grid[chosen - 1]


@kernel(vectorize=False)
def allow_rates(
    rows: Rows,
    tax_clock: Array,
    completions: Array,
    warmup: float,
    slope: float,
    grid: Array,
    mask: Array,
    n: int,
    starts: Array,
) -> None:
    for world in rows:
        highest = annealed(completions[world], warmup, slope) * grid[-1] + TOLERANCE
        if tax_clock[world] != 1:
            highest = -1.0
        for start in starts:
            for index in simd(len(grid)):
                mask[world, n, start + index] = grid[index] <= highest


@kernel(vectorize=False)
def assess(
    rows: Rows,
    tax_clock: Array,
    period: int,
    tax_baseline: Array,
    inventory: Array,
    escrow: Array,
    coin: int,
    cutoffs: Array,
    tax_rates: Array,
    tax_bill: Array,
    served: Array,
) -> None:
    """Write the bills of the worlds whose period is over."""
    for world in rows:
        if tax_clock[world] >= period:
            for agent in range(tax_baseline.shape[1]):
                if not served[agent]:
                    continue
                bill = tax_bill[world, agent]
                bill[INCOME] = (
                    inventory[world, agent, coin] + escrow[world, agent, coin] - tax_baseline[world, agent]
                )
                bill[PAID] = taxes_due(cutoffs, tax_rates[world], bill[INCOME])
                bill[MARGINAL_RATE] = marginal_rate(cutoffs, tax_rates[world], bill[INCOME])


@kernel(vectorize=False)
def collect(
    rows: Rows,
    tax_clock: Array,
    day: int,
    tax_baseline: Array,
    inventory: Array,
    escrow: Array,
    coin: int,
    tax_bill: Array,
    keep_revenue: bool,
    served: Array,
) -> None:
    n = tax_baseline.shape[1]
    for world in rows:
        if tax_clock[world] < day:
            continue
        revenue, payers = 0.0, 0
        for agent in range(n):
            bill = tax_bill[world, agent]
            bill[PAID] = _payable(bill[PAID], inventory[world, agent, coin])
            bill[EFFECTIVE_RATE] = bill[PAID] / max(1e-6, bill[INCOME])
            inventory[world, agent, coin] -= bill[PAID]
            revenue, payers = revenue + bill[PAID], payers + served[agent]
        lump_sum = _lump_sum(revenue, payers, keep_revenue)
        inventory[world, n, coin] += revenue if keep_revenue else 0.0
        for agent in range(n):
            tax_bill[world, agent, LUMP_SUM] = lump_sum * served[agent]
            inventory[world, agent, coin] += tax_bill[world, agent, LUMP_SUM]
            tax_baseline[world, agent] = inventory[world, agent, coin] + escrow[world, agent, coin]


@kernel(vectorize=False)
def anticipate(
    rows: Rows,
    tax_clock: Array,
    period: int,
    step_count: Array,
    horizon: int,
    tax_baseline: Array,
    inventory: Array,
    escrow: Array,
    coin: int,
    cutoffs: Array,
    tax_rates: Array,
    keep_revenue: bool,
    served: Array,
    coin_held: Array,
) -> None:
    """Change `coin_held` as a collection now would, from the first step to the last collection."""
    for world in rows:
        if step_count[world] == 0 or step_count[world] + period - tax_clock[world] >= horizon:
            continue
        revenue, payers = 0.0, 0
        for agent in range(len(served)):
            income = inventory[world, agent, coin] + escrow[world, agent, coin] - tax_baseline[world, agent]
            due = taxes_due(cutoffs, tax_rates[world], income) * served[agent]
            paid = _payable(due, inventory[world, agent, coin])
            coin_held[world, agent] -= paid
            revenue, payers = revenue + paid, payers + served[agent]
        for agent in range(len(served)):
            coin_held[world, agent] += _lump_sum(revenue, payers, keep_revenue) * served[agent]


@kernel(vectorize=False)
def record(
    rows: Rows,
    tax_clock: Array,
    day: int,
    cutoffs: Array,
    schedule: Array,
    collections: Array,
    tax_bill: Array,
    tax_totals: Array,
    sorted_incomes: Array,
    bracket_totals: Array,
    saez_buffer: Array,
    saez_counts: Array,
    labels: Array,
    served: Array,
) -> None:
    for world in rows:
        if tax_clock[world] < day:
            continue
        labels[world, TAX_DAY] = True
        collections[world] += 1
        for bracket in range(len(cutoffs)):
            bracket_totals[world, bracket, RATE_SUM] += schedule[world, bracket]
        ranked = sorted_incomes[world]
        for agent in range(len(ranked)):
            bill, place = tax_bill[world, agent], agent
            for column in range(len(BILL_COLUMNS)):
                tax_totals[world, agent, column] += (
                    max(0.0, bill[column]) if column == INCOME else bill[column]
                )
            bracket_totals[world, bracket_of(cutoffs, bill[INCOME]), OCCUPANTS] += served[agent]
            while place and ranked[place - 1] > bill[INCOME]:
                ranked[place] = ranked[place - 1]
                place -= 1
            ranked[place] = bill[INCOME]
            if saez_buffer.shape[1] and served[agent]:
                remember(saez_buffer[world], saez_counts[world], bill[INCOME], bill[MARGINAL_RATE])


@kernel(vectorize=False)
def tick(rows: Rows, tax_clock: Array, period: int) -> None:
    for world in rows:
        tax_clock[world] = 1 if tax_clock[world] >= period else tax_clock[world] + 1


@kernel(inline=True)
def _put_period(
    vector: Array, at: Array, clock: int, period: int, tax_rates: Array, incomes: Array, unit: float
) -> None:
    vector[at[0]], vector[at[1]], vector[at[2]] = clock >= period, clock == 1, clock / period
    rates_at, incomes_at = at[3], at[4]
    for bracket in simd(len(tax_rates)):
        vector[rates_at + bracket] = tax_rates[bracket]
    for agent in simd(len(incomes)):
        vector[incomes_at + agent] = incomes[agent] * unit


@kernel(vectorize=False)
def observe_tax(
    rows: Rows,
    tax_clock: Array,
    period: int,
    tax_baseline: Array,
    inventory: Array,
    escrow: Array,
    coin: int,
    cutoffs: Array,
    tax_rates: Array,
    tax_bill: Array,
    sorted_incomes: Array,
    agents: Array,
    agent_at: Array,
    planner: Array,
    planner_at: Array,
    view_at: Array,
) -> None:
    unit = 1 / period
    for world in rows:
        clock, views = tax_clock[world], planner[world]
        _put_period(views, planner_at, clock, period, tax_rates[world], sorted_incomes[world], unit)
        for agent in range(tax_baseline.shape[1]):
            _put_period(
                agents[world, agent], agent_at, clock, period, tax_rates[world], sorted_incomes[world], unit
            )
            income = inventory[world, agent, coin] + escrow[world, agent, coin] - tax_baseline[world, agent]
            rate, bill = marginal_rate(cutoffs, tax_rates[world], income), tax_bill[world, agent]
            agents[world, agent, agent_at[len(PERIOD_KEYS)]] = views[view_at[agent, 2]] = rate
            views[view_at[agent, 0]], views[view_at[agent, 1]] = bill[INCOME] * unit, bill[MARGINAL_RATE]
