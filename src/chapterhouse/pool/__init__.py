"""The team pool: shared chapters, artifacts and rules, their mirror in the workspace, and their topics."""
