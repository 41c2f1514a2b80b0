"""Measures, on disk, what a run changed in its workspace. Import `measure`."""
