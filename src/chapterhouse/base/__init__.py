"""What every other package stands on: errors, settings, the ledger, safe files and redaction."""
