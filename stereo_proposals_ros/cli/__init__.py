"""The `stereo-proposals` command."""
