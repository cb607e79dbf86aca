"""Preprocessing of raw state changes into one-minute frames, and the fault filters."""
