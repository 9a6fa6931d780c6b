"""Reads the input partitions and publishes their summaries, each exactly once."""
