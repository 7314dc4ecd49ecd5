"""The ledger, the token table, lists and schema versions, through SQLAlchemy. The only SQL."""
