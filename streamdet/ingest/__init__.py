"""Bytes to columns: files and Kafka messages become Records and Windows.

`files` and `messages` are the ways in. A reader (`readers`) has compiled loops (`scan`) locate the fields, and a table
for each format (`fields`) says what they mean.
"""
