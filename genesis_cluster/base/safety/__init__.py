"""The safety scan: which dangerous calls a patch adds."""
