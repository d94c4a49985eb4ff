"""Gauges that are computed from events, and the decisions that they change."""
