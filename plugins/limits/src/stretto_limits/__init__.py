"""Budgets, and an end to repeated calls and stalemates."""
