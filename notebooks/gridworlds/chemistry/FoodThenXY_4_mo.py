import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Chemistry: FoodThenXY")


@app.cell(hide_code=True)
def _():
    import marimo as mo
    import suite

    _text = """
    # FoodThenXY, with four players

    Each player must metabolize a food, and later an x with a y, which takes a partner:
    `F (player_i_food_metabolized_ever & player_i_xy_metabolized)`. These are the results of every learner.
    To train them again, edit the settings below and press the button.
    """
    mo.vstack([mo.md(_text), suite.recorded("FoodThenXY"), start := mo.ui.run_button(label="Train")])
    return start, suite


@app.cell
def _(start, suite):
    _settings = suite.settings("FoodThenXY")  # a dict: add | {"seeds": 5}, for example
    suite.train(_settings, start.value)
    return


if __name__ == "__main__":
    app.run()
