"""Event time: Records become one mergeable summary per stream and slice."""
