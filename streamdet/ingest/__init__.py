"""Bytes to columns: files and Kafka messages become Records and Windows."""
