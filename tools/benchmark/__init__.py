"""Measures the resource use of the integration and the command."""
