"""One reader for each way of encoding records, and the choice among them."""
