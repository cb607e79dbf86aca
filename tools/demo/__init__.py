"""The demo: a real Home Assistant that monitors a simulated home."""
