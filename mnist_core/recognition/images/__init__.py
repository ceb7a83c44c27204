"""Find digits in photos, scans and screenshots: decoding -> detection (runs the rest) -> glyph_extraction."""
