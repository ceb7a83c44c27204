"""One reader for each dataset file format."""
