"""Debian's bogofilter and Rspamd, in scratch folders and on loopback. Rspamd runs its Bayes classifier alone."""

import http.client
import json
import os
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from hamwise.milter.address import Address
from testbed.servers import free_port, wait_until

BOGOFILTER_CUTOFF = 0.99  # its default

# No modules are loaded, and its resolver is a loopback port where nothing listens.
RSPAMD_SETTINGS = """
lua = "$folder/exact.lua";
logging { type = "file"; level = "error"; filename = "$folder/log"; }
options {
  filters = ""; tempdir = "$folder"; hs_cache_dir = "$folder/"; pidfile = "$folder/pid";
  dns { nameserver = ["127.0.0.1:$nowhere"]; }
  url_tld = "$SHAREDIR/effective_tld_names.dat"; allow_raw_input = true; words_decay = 600;
  classify_headers = ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"];
}
worker "controller" { count = 1; bind_socket = "127.0.0.1:$http"; secure_ip = "127.0.0.1"; }
worker "rspamd_proxy" {
  count = $workers; milter = yes; bind_socket = "127.0.0.1:$milter";
  upstream "local" { self_scan = yes; default = yes; }
}
classifier "bayes" {
  backend = "redis"; servers = "127.0.0.1:$redis"; new_schema = true; cache { }
  tokenizer { name = "osb"; } min_tokens = 11; min_learns = 1;
  learn_condition = 'return require("lua_bayes_learn").can_learn';
  statfile { spam = true; symbol = "BAYES_SPAM"; }
  statfile { spam = false; symbol = "BAYES_HAM"; }
}
group "statistics" { symbols { BAYES_HAM { weight = -3; } BAYES_SPAM { weight = 5.1; } } }
actions { add_header = 4; reject = 15; }
"""
# Its own output is rounded to two digits, too few for ranking.
EXACT_PROBABILITY = """
local function report(task)
  local exact = task:get_mempool():get_variable('bayes_prob', 'double')
  task:insert_result('EXACT', 1, ('%.17g'):format(exact or 0.5))
end
rspamd_config:register_symbol({name = 'EXACT', callback = report, type = 'postfilter', score = 0})
"""


class Bogofilter:
    def __init__(self, folder):
        self.command = ["bogofilter", "--no-config-file", "--db-transaction=no", "--bogofilter-dir", str(folder)]

    def score(self, raw):
        return float(subprocess.run([*self.command, "-TT"], input=raw, capture_output=True).stdout or 0.5)

    def learn(self, raw, label):
        subprocess.run([*self.command, "-s" if label == "spam" else "-n"], input=raw, capture_output=True)


@contextmanager
def bogofilter():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Bogofilter(folder)


class Rspamd:
    def __init__(self, ports, pids):
        self._http, self.pids = ports["http"], pids
        self.address = Address.parse(f"inet:{ports['milter']}")

    def _post(self, path, raw):
        with closing(http.client.HTTPConnection("127.0.0.1", self._http, timeout=60)) as connection:
            connection.request("POST", path, raw)
            return connection.getresponse().read().decode(errors="replace")

    def score(self, raw):
        exact = json.loads(self._post("/checkv2", raw)).get("symbols", {}).get("EXACT")
        return float(exact["options"][0]) if exact else 0.5

    def learn(self, raw, label):
        self._post(f"/learn{label}", raw)


def _start(stack, command, port):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = stack.enter_context(subprocess.Popen(command, start_new_session=True, **quiet))
    stack.callback(os.killpg, process.pid, signal.SIGKILL)
    wait_until(is_listening, 60)
    return process.pid


@contextmanager
def rspamd():
    ports = {name: free_port() for name in ("http", "milter", "redis", "nowhere")}
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        settings = RSPAMD_SETTINGS
        for name, value in (ports | {"folder": folder, "workers": os.cpu_count()}).items():
            settings = settings.replace(f"${name}", str(value))
        Path(folder, "rspamd.conf").write_text(settings)
        Path(folder, "exact.lua").write_text(EXACT_PROBABILITY)
        redis = ["redis-server", "--port", str(ports["redis"]), "--bind", "127.0.0.1", "--save", "", "--dir", folder]
        daemon = ["rspamd", "--no-fork", "--insecure", f"--config={folder}/rspamd.conf"]
        daemon += [f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR")]
        yield Rspamd(ports, [_start(stack, redis, ports["redis"]), _start(stack, daemon, ports["http"])])
