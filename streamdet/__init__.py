"""Finds anomalies in network traffic as it happens."""
