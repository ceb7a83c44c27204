"""Generate synthetic handwriting."""
