"""The batch methods on a whole table: what `analyze` and `complete` do."""
