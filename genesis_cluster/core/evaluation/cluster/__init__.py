"""Evaluation across a cluster.

The *dispatcher*, on the node's machine, takes every request and keeps all that lasts: hidden tests, cached
baselines, suites' records and logs. It runs no test. *Members* do, one on each machine that is needed, and
the *pool* says which.
"""
