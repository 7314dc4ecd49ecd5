"""PostgreSQL and PgBouncer from Debian's binaries, run as the postgres user."""

import itertools
import secrets
import signal
from pathlib import Path

from .base import Server, require, run


class PostgreSQL(Server):
    # An immediate shutdown: to clients it looks like a crash.
    _stop_signal = signal.SIGQUIT

    def __init__(self):
        programs = [program.parent for program in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        if not programs:
            raise RuntimeError("PostgreSQL is missing; run: apt-get install postgresql")
        newest = max(programs, key=lambda folder: float(folder.parent.name))
        super().__init__()
        self._numbers = itertools.count(1)
        self._options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
        data = self._mkdir("data", 0o700, "postgres")

        # Without a password, any local user could run commands as postgres while the tests last.
        self.password = secrets.token_hex(12)
        self._mkdir("secret", 0o700, "postgres")
        password_file = self._write("secret/password", self.password)
        flags = ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        run(newest / "initdb", *flags, f"--pwfile={password_file}", data, **self._options)

        # With the mmap type, a killed server leaves nothing behind in /dev/shm.
        settings = ["fsync=off", "unix_socket_directories=", "dynamic_shared_memory_type=mmap"]
        self._command = [newest / "postgres", "-D", data, "-h", "127.0.0.1", "-p", str(self.port)]
        self._command += [f"--{setting}" for setting in settings]

    def new_database(self):
        """The URL of a new, empty UTF-8 database."""
        name = f"test{next(self._numbers)}"
        self.execute(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def execute(self, url, sql):
        """Run SQL on a connection of its own, commit, and return the rows, if any."""
        import psycopg  # the demo imports this package without it

        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def url(self, database):
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def _is_ready(self):
        # The port opens before crash recovery has finished.
        return "ready to accept connections" in self.log()[self._log_start :]


class PgBouncer(Server):
    """In front of a server, pooling by transaction: a client's next transaction gets the next session in turn."""

    def __init__(self, server, sessions=4):
        require("/usr/sbin/pgbouncer", "apt-get install pgbouncer")
        super().__init__()
        self._server = server
        self._options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
        self._mkdir("secret", 0o700, "postgres")
        users = self._write("secret/users", f'"postgres" "{server.password}"\n')
        settings = (
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {users}\n"
            f"pool_mode = transaction\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        self._command = ["/usr/sbin/pgbouncer", self._write("pgbouncer.ini", settings)]

    def new_database(self):
        return self._server.new_database().replace(f":{self._server.port}/", f":{self.port}/")
