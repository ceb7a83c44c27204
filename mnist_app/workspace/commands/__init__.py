"""Commands: functions that take a `WorkspaceState` and return the next one, for `Workspace.dispatch`."""
