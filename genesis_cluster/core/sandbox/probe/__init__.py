"""Runs inside the sandbox, on the project's own interpreter, as the package `genesis_probe`.

It may use only the standard library of Python 3.8, relative imports, and the runner that it hooks.
"""
