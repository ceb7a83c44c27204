"""Save workspaces to disk and restore them. docs/saved-work.md describes the format."""
