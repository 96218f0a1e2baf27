"""The fault campaign. `python -m tests.faults --help` says how to run it."""
