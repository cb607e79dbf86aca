"""The visit log: detections, corrections, questions, coverage and the timeline."""
