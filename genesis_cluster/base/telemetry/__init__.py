"""Metrics, traces and logs. Any layer may use them."""
