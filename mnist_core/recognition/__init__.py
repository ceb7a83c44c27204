"""Convert strokes and images to digits."""
