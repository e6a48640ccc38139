"""A real pool, `gleaner web` on it, and a client. Under root the pool's user is `nobody`."""
import http.client
import json
import os
import pwd
import re
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PATIENCE = 90


def skip_all(reason):
    print(reason)
    sys.exit(1 if os.environ.get("CI") == "true" else 77)


try:
    import contract
except ImportError as missing:
    skip_all(f"{missing}: scripts/test installs python3-jsonschema and python3-yaml")


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.05)
    return value


class Pool:
    def __init__(self, config="", workstations=1):
        self.user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self.scratch = tempfile.TemporaryDirectory()
        os.chmod(self.scratch.name, 0o755)
        given = Path(self.scratch.name, "config")
        given.write_text("JOB_IDLE_PRIORITY = False\n" + config)
        # The command says where it is, and lasts until its input ends.
        self.keeper = subprocess.Popen(
            [os.environ["GLEANER_BIN"] + "/gleaner", "pool", "run", "--workstations", str(workstations), "--cpus", "2",
             "--config", given, "--user", self.user.pw_name, "--",
             "sh", "-c", 'printf "%s\\n" "$CONDOR_CONFIG" "$PWD" "${PATH%%:*}"; exec cat'],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.config, folder, self.programs = (self.keeper.stdout.readline().strip() for _ in range(3))
        assert self.programs, "the pool did not start"
        self.folder = Path(folder)

    def close(self):
        self.keeper.communicate(timeout=PATIENCE)
        self.scratch.cleanup()

    def folder_for(self, name):
        """A new one that only this user can enter."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch.name))
        os.chown(folder, pwd.getpwnam(name).pw_uid, -1)
        return folder

    def start(self, *words, user=None, **options):
        account = pwd.getpwnam(user) if user else self.user
        if account.pw_uid != os.geteuid():
            options.update(user=account.pw_uid, group=account.pw_gid, extra_groups=[])
        home = self.folder if account == self.user else self.scratch.name
        environment = {"PATH": self.programs + ":/usr/bin:/bin", "CONDOR_CONFIG": self.config, "HOME": str(home),
                       **options.pop("env", {})}
        return subprocess.Popen(words, env=environment, cwd=home, text=True, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, **options)

    def run(self, *words, stdin="", **options):
        process = self.start(*words, stdin=subprocess.PIPE, **options)
        out, err = process.communicate(stdin, timeout=PATIENCE)
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def output(self, *words, **options):
        done = self.run(*words, **options)
        assert done.returncode == 0, done
        return done.stdout.strip()


class Server:
    def __init__(self, pool, *words, **options):
        self.pool = pool
        self.process = pool.start("gleaner", "web", "-port", "0", *words, **options)
        link = re.search(r"(\S+)/#code=(\w+)$", self.process.stdout.readline())
        assert link, self.process.communicate()
        self.url, self.code = link.groups()
        self.port = int(self.url.rsplit(":", 1)[1])

    def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
            _, err = self.process.communicate(timeout=PATIENCE)
            assert self.process.returncode == 0, err

    def client(self, *words, **options):
        return Client(self.port, self.pool.output("gleaner", "web", "token", *words, **options))


class Answer:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    def json(self, status=200):
        assert self.status == status, (self.status, self.body)
        return json.loads(self.body)

    def refusal(self):
        return self.status, json.loads(self.body)["cause"]


class Client:
    def __init__(self, port, token=None, tls=None):
        self.port, self.token, self.tls = port, token, tls

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(self, connection, method, target, body=None, headers=None):
        usual = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if body is not None:
            usual["Content-Type"] = "application/json"
        connection.request(method, target, body, {**usual, **(headers or {})})

    def call(self, method, path, value=None, body=None, headers=None):
        """A path with no slash before it is under /api/v1."""
        target = path if path.startswith("/") else "/api/v1/" + path
        connection = self.connect()
        self.send(connection, method, target, body if value is None else json.dumps(value), headers)
        answer = Answer(connection.getresponse())
        connection.close()
        contract.check_exchange(method, target, value, answer.status, answer.headers, answer.body)
        return answer

    def get(self, path):
        return self.call("GET", path).json()

    def submit(self, description, files=(), **more):
        """The cluster's id, and the folder."""
        made = self.call("POST", "jobs", {"description": description, "files": list(files), **more}).json(201)
        return made["clusters"][0]["id"], Path(made["directory"])

    def submit_script(self, script, lines="queue", files=(), **more):
        program = {"name": "job.sh", "text": "#!/bin/sh\n" + script, "executable": True}
        return self.submit("executable = job.sh\noutput = out\nerror = err\n" + lines, [program, *files], **more)

    def wait_for(self, job, state):
        def detail():
            found = self.get(f"jobs/{job}")
            gone = state in ("completed", "removed")
            return found["job"]["state"] == state and found["in_queue"] != gone and found
        return eventually(detail)


class Events:
    """A stream that is open once this is made."""

    def __init__(self, client, query=""):
        self.connection = client.connect()
        client.send(self.connection, "GET", "/api/v1/events" + query)
        self.response = self.connection.getresponse()
        contract.check_exchange("GET", "/api/v1/events" + query, None, self.response.status, self.response.headers, b"")
        assert self.next()[0] == "ready"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()

    def next(self):
        """The name and the data, or None at the end."""
        lines = [self.response.readline().decode() for _ in range(3)]
        if not lines[0]:
            return None
        name, data = re.fullmatch(r"event: (\w+)\ndata: (.*)\n\n", "".join(lines)).groups()
        if name != "ping":
            contract.validate_as(json.loads(data), name.capitalize() + "Event")
        return name, json.loads(data)

    def until(self, wanted, condition):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            name, data = self.next()
            if name == wanted and condition(data):
                return data
        raise AssertionError(f"no such {wanted} event came")


class OnAPool(unittest.TestCase):
    """The tests of a class share a pool."""
    config = ""
    workstations = 1
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.pool = Pool(cls.config, cls.workstations)
        cls.addClassCleanup(cls.pool.close)

    def serve(self, *words, **options):
        server = Server(self.pool, *words, **options)
        self.addCleanup(server.stop)
        return server

    def assert_refused(self, answer, status, cause):
        self.assertEqual(answer.status, status, answer.body)
        self.assertIn(cause, answer.refusal()[1])
