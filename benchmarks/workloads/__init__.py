"""The work that is timed. It runs in worker processes, ours and the peers', and not in `run.py` itself.

A workload is a generator. It takes a stopwatch, which runs only inside `with watch:`, and yields the
number of environment steps after each stretch of work. A module that a peer runs never imports gridfolk.
"""
