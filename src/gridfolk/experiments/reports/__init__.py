"""From a folder of runs to a page, figures and tables. None of it runs the runs' code."""
