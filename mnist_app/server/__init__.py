"""What all workspaces share: the registry, memory budget, scheduler and network endpoints."""
