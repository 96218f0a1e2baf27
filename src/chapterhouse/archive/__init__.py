"""The archive: host logs become chapters and artifacts in a workspace's store, and rows in the ledger."""
