"""Splits a long suite across evaluators.

The *lead* run starts the whole suite, in its usual order, as it would anywhere. Once the suite proves long,
idle evaluators take *parts* of it, from its end backwards. The lead is stopped when every test that it has
not reached has passed in a part. So it confirms a part's failure simply by going on until it gets there, and
where anything is in doubt, or no evaluator is idle, it runs to its end and no part counts.
"""
