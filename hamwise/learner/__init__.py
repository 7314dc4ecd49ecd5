"""The learning daemon: from changes in mailboxes to lessons."""
