"""The `digit-lab` command: one module for each subcommand."""
