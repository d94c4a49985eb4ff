"""Splits a long suite across evaluators.

The *lead* run starts the whole suite, in its usual order, as it would anywhere. Once the suite proves long,
idle evaluators take *parts* of it, from its end backwards. The lead is stopped when every test that it has
not reached has passed in a part. So it confirms a part's failure simply by going on until it gets there, and
where anything is in doubt, or no evaluator is idle, it runs to its end and no part counts.

A pass in a part has to mean a pass in the usual order. So every run reports which tests are *untidy*: which
leave something behind in memory or on the disk. A part first runs the untidy tests that come before it, and
counts only once all the others before it are shown to be tidy, by the lead or by a part that counts itself.
A part that turns out to have lacked one is run again.
"""
