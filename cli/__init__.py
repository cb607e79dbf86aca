"""The `visitor-detection` command."""
