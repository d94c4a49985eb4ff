"""Learned rewrite rules, matched against the suspect code."""
