"""The ledger, the model and the lists in SQLite or PostgreSQL. The only SQL, and no policy."""
