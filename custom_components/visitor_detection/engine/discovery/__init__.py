"""Source discovery from names and history, and sensor quality."""
