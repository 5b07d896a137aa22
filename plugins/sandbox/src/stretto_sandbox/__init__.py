"""Confines commands, and masks secrets."""
