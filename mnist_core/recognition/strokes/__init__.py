"""Convert pen strokes to 28 x 28 glyphs: ink -> segmentation (using layout) -> rasterization."""
