"""Compiled loops over raw bytes. They locate and convert fields, and know nothing of what the fields mean."""
