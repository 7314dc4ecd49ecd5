"""What an admin runs: checks, status, the report, list imports and backups."""
