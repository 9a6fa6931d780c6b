"""Reads the summaries, hosts the pipeline, and publishes alerts and checkpoints."""
