"""Procedural scenes of primitive solids, rendered as stereo or depth frames with exact boxes."""
