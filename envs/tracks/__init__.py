"""Tracks: their geometry, random circuits, and the files that they come from."""
