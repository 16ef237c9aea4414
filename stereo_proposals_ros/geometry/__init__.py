"""Camera model, box operations and the ground plane."""
