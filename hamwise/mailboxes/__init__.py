"""Reading mail where it is kept: files, mboxes, Maildirs and IMAP."""
