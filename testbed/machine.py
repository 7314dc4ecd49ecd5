"""A site with private mail servers, which its commands find in /etc as they would on a real machine."""

import os
import shutil
import subprocess
from pathlib import Path

from testbed.servers import Dovecot, Postfix, Sendmail, free_port
from testbed.servers import sendmail as sendmail_server
from testbed.servers.base import DOMAIN, HOSTNAME, MAIL_OWNER, run
from testbed.site import Site


class Machine:
    """The servers start out knowing nothing of Hamwise. The caller starts those that it needs.

    Commands run in a mount namespace, where /etc is read-only but for the private servers' folders.
    """

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.site = Site(folder / "site")
        self.site.folder.chmod(0o755)
        self.port = free_port()
        self.listen = f"inet:{self.port}@127.0.0.1"
        self.configure()
        self.folders = {name: folder / "etc" / name for name in ("postfix", "dovecot", "mail")}
        for path in self.folders.values():
            path.mkdir(parents=True)
        self._mount_points, self._programs, self._hidden = folder / "etc", folder / "bin", {"dovecot", "postconf"}
        self._programs.mkdir()

    def configure(self, settings=""):
        self.site.configure(f'milter.listen = "{self.listen}"\n{settings}')

    def add_postfix(self, dovecot=None, **settings):
        postfix = Postfix(self.listen, dovecot and dovecot.lmtp_port)
        self.folders["postfix"] = postfix.folder / "etc"
        for name in "postfix-files", "postfix-script", "post-install":
            shutil.copy(Path("/etc/postfix", name), self.folders["postfix"])
        self._hidden.discard("postconf")
        self.postconf("-X", "smtpd_milters", "non_smtpd_milters")
        if settings:
            self.postconf("-e", *(f"{name}={value}" for name, value in settings.items()))
        return postfix

    def postconf(self, *arguments):
        output = run("postconf", "-c", self.folders["postfix"], *arguments)
        for path in self.folders["postfix"].glob("*.cf"):
            os.utime(path, (0, 0))  # or Postfix would wait for them to settle
        return output.strip()

    def add_dovecot(self, settings="", users=("alice",)):
        dovecot = Dovecot(users, files_spam=False)
        self.folders["dovecot"] = dovecot.config_file.parent
        self.drop_in = self.folders["dovecot"] / "conf.d/99-hamwise.conf"
        self.drop_in.with_name("10-site.conf").write_text(settings)
        self._hidden.discard("dovecot")
        return dovecot

    def add_sendmail(self, dovecot, milters=""):
        sendmail = Sendmail(self.listen)
        folder = self.folders["mail"] = sendmail.folder
        source = sendmail_server.CONFIG.format(
            tree=sendmail_server.TREE,
            folder=folder,
            port=sendmail.port,
            hostname=HOSTNAME,
            domain=DOMAIN,
            owner=MAIL_OWNER,
            milter=milters,
        )
        (folder / "sendmail.mc").write_text(source)
        (folder / "sendmail.cf").write_text(run("m4", input=source.encode()))
        lda = f"/usr/lib/dovecot/dovecot-lda -c {dovecot.config_file} -o log_path=/dev/null"
        (folder / "deliver").write_text(f"exec {lda} -d $1@{DOMAIN}\n")
        environment = " ".join(f"{name}={value}" for name, value in sendmail._options["env"].items())
        for name in "sendmail", "makemap":
            program = sendmail_server.PROGRAM.with_name(name)
            (self._programs / name).write_text(f'#!/bin/sh\nexec env {environment} {program} "$@"\n')
            (self._programs / name).chmod(0o755)
        return sendmail

    def remove(self, program):
        """As if its package weren't installed."""
        self._hidden.add(program)

    def prefix(self):
        steps = [f"mount -t overlay overlay -o lowerdir={self._mount_points}:/etc /etc"]
        steps += [f"mount --bind {path} /etc/{name}" for name, path in self.folders.items()]
        steps += [f"mount --bind /dev/null {path}" for path in map(shutil.which, self._hidden)]
        steps += ["mount -t tmpfs tmpfs /run/systemd"] * os.path.isdir("/run/systemd")
        steps += [f"export PATH={self._programs}:$PATH DOVECOT_HOSTDOMAIN={HOSTNAME}", 'exec "$@"']
        return ["unshare", "--mount", "sh", "-c", " && ".join(steps), "-"]

    def attempt(self, *arguments, stdin=subprocess.DEVNULL):
        """The exit status, and all that it printed."""
        command = [*self.prefix(), *self.site.command(*arguments)]
        done = subprocess.run(command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.returncode, done.stdout

    def run(self, *arguments):
        status, text = self.attempt(*arguments)
        assert status == 0, text
        return text

    def doctor(self, *options):
        """Each check's level and text."""
        lines = self.attempt("doctor", *options)[1].replace("\n   ", " ").splitlines()
        return {line[5:].partition(":")[0]: f"{line[:5].strip()} {line[16:]}" for line in lines}

    def files(self):
        """All that setup might change."""
        folders = *self.folders.values(), self.folders["dovecot"] / "conf.d", self.site.folder
        kinds = ".cf", ".mc", ".conf", ".toml", ".sieve", ".svbin", ".json"
        return {path: path.read_bytes() for it in folders for path in it.glob("*") if path.suffix in kinds}
