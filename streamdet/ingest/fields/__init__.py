"""What the fields of each format mean, and how they become Records."""
