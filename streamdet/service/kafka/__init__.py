"""Kafka plumbing that knows nothing of traffic: connections, topics, large messages, consumer groups."""
