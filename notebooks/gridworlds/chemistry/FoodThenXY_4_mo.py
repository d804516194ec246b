import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Chemistry: FoodThenXY")


@app.cell
def _():
    import marimo as mo

    from gridfolk.experiments import report, run_chemistry_experiments

    return mo, report, run_chemistry_experiments


@app.cell(hide_code=True)
def _(mo):
    mo.md("""
    # FoodThenXY, with four players

    Each player must metabolize a food, and later an x with a y, which takes a partner:
    `F (player_i_food_metabolized_ever & player_i_xy_metabolized)`. At the default budget every entry
    fails. To see it solved, take `--algorithms ippo --variants novelty` and tens of millions of steps.

    Edit the settings below, or run it as a script: `python FoodThenXY_4_mo.py --steps 400000 --seeds 5`.
    Finished runs are kept, so running it again only adds what is missing.
    """)
    return


@app.cell
def _(mo):
    _given = mo.cli_args()
    settings = {
        "objective": "FoodThenXY",
        "steps": _given.get("steps", 200_000),
        "seeds": _given.get("seeds", 3),
        "algorithms": _given.get("algorithms", "ippo,iql").split(","),
        "variants": _given.get("variants", "base,cer").split(","),
        "out": _given.get("out", "exports"),
    }
    return (settings,)


@app.cell
def _(mo):
    start = mo.ui.run_button(label="Train")
    start  # noqa: B018
    return (start,)


@app.cell
def _(mo, run_chemistry_experiments, settings, start):
    mo.stop(mo.running_in_notebook() and not start.value)
    outcomes = run_chemistry_experiments(**settings)
    return (outcomes,)


@app.cell
def _(mo, outcomes, report):
    _page = report(outcomes[0].folder.parents[1])
    print(f"The report is {_page}")
    mo.iframe(_page.read_text("utf-8"), height="900px")
    return


if __name__ == "__main__":
    app.run()
