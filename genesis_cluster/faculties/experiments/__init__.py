"""Strategies tried on fixed tasks with equal budgets, recorded so that others can check them."""
