"""Repair without a model: a ranked search over small edits."""
