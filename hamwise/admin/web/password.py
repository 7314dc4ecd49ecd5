"""The console's password, which is generated, and stored only as a hash."""

import os
import secrets
import tempfile
from pathlib import Path

from werkzeug.security import check_password_hash, generate_password_hash

from hamwise.storage.database import create_state_folder

_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none looks like another; 20 of them make 99 bits


class Password:
    def __init__(self, state_folder: Path) -> None:
        self._path = state_folder / "web.password"

    def hash(self) -> str:
        """Empty until there is a password. It is read each time, so that a new one holds at once."""
        try:
            return self._path.read_text(errors="replace")
        except FileNotFoundError:
            return ""

    def matches(self, typed: str) -> bool:
        return check_password_hash(self.hash(), typed.strip())

    def renew(self) -> str:
        password = "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(4))
        folder = self._path.parent
        create_state_folder(folder)
        with tempfile.NamedTemporaryFile("w", dir=folder, prefix="web.", delete=False) as file:
            if os.geteuid() == 0:  # or the service couldn't read it
                os.fchown(file.fileno(), folder.stat().st_uid, folder.stat().st_gid)
            file.write(generate_password_hash(password))
        os.replace(file.name, self._path)
        return password
