"""The pipeline hosted on Kafka."""
