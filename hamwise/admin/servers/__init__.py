"""The mail servers on this machine, as their own programs describe them. `setup` and `doctor` both ask here."""
