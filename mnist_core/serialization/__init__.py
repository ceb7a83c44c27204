"""Model files, their schemas, and weights from other programs."""
