"""Fits the automatic detector's shipped weights, and evaluates them leave-one-home-out."""
