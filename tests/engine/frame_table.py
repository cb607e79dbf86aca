"""Reads the frame table from a dump of the automatic detector."""

from visitor_detection.engine.detectors.hsmm.frames import FrameTable, FrameTableState


def load_frames(detector_state, layout):
    table = FrameTable(layout)
    table.set_state(FrameTableState(**detector_state["frame_table"]))
    return table.frames
