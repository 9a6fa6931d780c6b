"""The tests: a summary in, findings out. Nothing here knows of Kafka, files or the wall clock."""
