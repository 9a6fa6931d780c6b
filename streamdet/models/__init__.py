"""The mathematics, usable as a library."""
