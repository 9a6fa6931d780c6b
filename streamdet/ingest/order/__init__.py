"""Puts rows in order of time."""
