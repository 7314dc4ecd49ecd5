"""The daemon: a supervisor that follows the stored model, and a worker for each core that talks to the MTA."""
