"""Runs the engine of each config entry, and publishes its results."""
