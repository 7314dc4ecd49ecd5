"""`hamwise setup`: connect the mail servers on this machine, and take that back."""
