"""Findings become incidents, and incidents become messages."""
