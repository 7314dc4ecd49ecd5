"""nginx as an HTTPS reverse proxy, with a certificate of its own making."""

import shutil

from .base import Server, require, run


class Nginx(Server):
    """Set `location` to a location block before it starts."""

    location = ""

    def start(self):
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        require(program, "apt-get install nginx-light")
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert"
        run("openssl", *request.split(), cwd=self.folder)
        folders = " ".join(f"{it}_temp_path {it};" for it in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        server = f"listen 127.0.0.1:{self.port} ssl; ssl_certificate cert; ssl_certificate_key key; {self.location}"
        text = f"daemon off; pid pid; events {{}} http {{ access_log off; {folders} server {{ {server} }} }}"
        self._command = [program, "-p", self.folder, "-e", "stderr", "-c", self._write("nginx.conf", text)]
        super().start()
