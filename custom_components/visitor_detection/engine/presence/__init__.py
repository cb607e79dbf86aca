"""Departures, returns, entries while all residents are away, and the end of guest mode."""
