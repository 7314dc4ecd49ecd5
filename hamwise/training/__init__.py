"""What a lesson counts for, and the replay that turns the ledger into the model."""
