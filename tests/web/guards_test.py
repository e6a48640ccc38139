"""What the server refuses: other sites, bad input, slow and greedy clients, old tokens and unsafe settings."""
import os
import re
import select
import socket
import ssl
import unittest
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from harness import PATIENCE, Answer, Client, Events, OnAPool, eventually

HELD = "executable = /bin/true\nhold = true\nqueue"


class Guards(OnAPool):
    def dial(self, server, sent=b""):
        caller = socket.create_connection(("127.0.0.1", server.port), timeout=PATIENCE)
        self.addCleanup(caller.close)
        caller.sendall(sent)
        return caller

    def reply_to(self, server, sent):
        """All that comes before the server closes the connection."""
        with self.dial(server, sent).makefile("rb") as stream:
            return stream.read()

    def head(self, api, line, *headers):
        return "\r\n".join([line + " HTTP/1.1", "Host: localhost", f"Authorization: Bearer {api.token}",
                            "Content-Type: application/json", *headers, "", ""]).encode()

    def test_another_site_can_do_nothing(self):
        server = self.serve()
        api = server.client()
        cluster, _ = api.submit(HELD)
        remove = f"jobs/{cluster}/remove"
        for origin in ("https://example.org", "null", "http://127.0.0.1:1", f"http://localhost:{server.port}"):
            self.assert_refused(api.call("POST", remove, headers={"Origin": origin}), 403, "another site")
        for host in ("example.org", f"127.0.0.1.example.org:{server.port}", ""):
            self.assertEqual(api.call("POST", remove, headers={"Host": host, "Origin": "http://" + host}).status, 421)
            self.assertEqual(api.call("GET", "/", headers={"Host": host}).status, 421)
        browser = Client(server.port)
        self.assertEqual(browser.call("POST", remove, headers={"Cookie": f"token={api.token}"}).status, 401)
        form = browser.call("POST", "session", {"code": server.code}, headers={"Content-Type": "text/plain"})
        self.assertEqual(form.status, 415)
        preflight = browser.call("OPTIONS", remove, headers={"Access-Control-Request-Method": "POST"})
        self.assertEqual((preflight.status, preflight.headers["Access-Control-Allow-Origin"]), (405, None))
        self.assertEqual(api.call("GET", remove).status, 405)
        self.assertEqual(api.get(f"jobs/{cluster}.0")["job"]["state"], "held")
        forwarded = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
        self.assertEqual(api.call("POST", remove, headers=forwarded).json()["done"], 1)

    def test_a_proxy_s_name_is_accepted_once_it_is_given(self):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        server = self.serve("-port", str(port), "-url", "https://pool.test:444/")
        self.assertEqual(server.url, "https://pool.test:444")
        for headers, status in [({"Host": "pool.test:444", "Origin": server.url}, 200), ({"Origin": server.url}, 200),
                                ({"Host": "other.test:444"}, 421), ({"Origin": "http://pool.test:444"}, 403)]:
            self.assertEqual(Client(port).call("GET", "/api/v1", headers=headers).status, status, headers)

    def test_only_the_dashboard_s_own_files_are_active(self):
        pages = Path(self.pool.scratch.name, "pages")
        pages.mkdir()
        for name in ("index.html", "code.js", "notes.key", "../outside.html"):
            Path(pages, name).write_text(name)
        server = self.serve("-pages", str(pages))
        page = Client(server.port).call("GET", "/")
        self.assertEqual((page.body, page.headers.get_content_type()), (b"index.html", "text/html"))
        for rule in ("default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"):
            self.assertIn(rule, page.headers["Content-Security-Policy"])
        self.assertEqual(Client(server.port).call("GET", "/code.js?v=1").headers.get_content_type(), "text/javascript")
        for path in ("/notes.key", "/../outside.html", "/%2e%2e%2foutside.html", f"/{pages}/index.html"):
            self.assertEqual(Client(server.port).call("GET", path).status, 404, path)

        api = server.client()
        cluster, _ = api.submit_script("echo '<script>alert(1)</script>' | tee page.html")
        api.wait_for(f"{cluster}.0", "completed")
        for part, kind in [("output", "text/plain"), ("files/page.html", "application/octet-stream")]:
            answer = api.call("GET", f"jobs/{cluster}.0/{part}")
            self.assertEqual((answer.body, answer.headers.get_content_type()), (b"<script>alert(1)</script>\n", kind))
            self.assertEqual(answer.headers["X-Content-Type-Options"], "nosniff")
            self.assertIn("sandbox", answer.headers["Content-Security-Policy"])

    def test_a_user_s_text_stays_text(self):
        api = self.serve().client()
        forged = '"\r\nSet-Cookie: a=b\n...\n005 (001.000.000) 2026-01-01 00:00:00 Job terminated.\n...\nevent: x\n\n'
        name = "$(Process) `id`\r\nSet-Cookie: a=b"
        idle = "executable = /bin/true\nrequirements = false\nqueue"
        cluster, folder = api.submit(idle, [{"name": name, "text": "x"}])
        answer = api.call("GET", f"jobs/{cluster}.0/files/{quote(name)}")
        self.assertEqual((answer.body, answer.headers["Set-Cookie"]), (b"x", None))

        with Events(api, f"?cluster={cluster}") as events:
            api.call("POST", f"jobs/{cluster}/hold", {"reason": forged}).json()
            events.until("jobs", lambda news: any("event: x" in (job["hold_reason"] or "") for job in news["changed"]))
        self.assertEqual(re.findall(r"(?m)^\d+", Path(folder, "job.log").read_text()), ["000", "012"])

        api.call("POST", f"jobs/{cluster}/remove").json()
        api.wait_for(f"{cluster}.0", "removed")
        for owner, found in [(self.pool.user.pw_name, 1), ('" || true || "', 0), ('\\" || true //', 0), (forged, 0)]:
            for query in (f"owner={quote(owner)}", f"owner={quote(owner)}&cluster={cluster}"):
                jobs = [job for job in api.get("history?" + query)["jobs"] if job["id"] == f"{cluster}.0"]
                self.assertEqual(len(jobs), found, query)

    def test_no_sign_in_link_goes_into_the_journal(self):
        as_a_service = "exec 3>&1; JOURNAL_STREAM=$(stat -Lc %d:%i /dev/fd/3) exec gleaner web -port 0"
        server = self.pool.start("sh", "-c", as_a_service)
        self.addCleanup(server.communicate)
        self.addCleanup(server.terminate)
        self.assertRegex(server.stdout.readline(), r"^Serving at http://127.0.0.1:\d+; ")
        self.assertNotIn("link", self.pool.output("gleaner", "web", "tokens"))

    def test_a_job_s_folder_leads_nowhere_else(self):
        api = self.serve().client()
        cluster, folder = api.submit("output = pipe\nskip_filechecks = true\n" + HELD)
        Path(folder.parent, "neighbour").write_text("x")
        Path(folder, "link").symlink_to(folder.parent / "neighbour")
        os.mkfifo(folder / "pipe")
        for part, status in [("files/../neighbour", 400), ("files/%2E%2E/neighbour", 400), ("files/link", 403),
                             ("files?folder=..", 400), ("files?folder=/", 400), ("files/pipe", 404),
                             ("files/absent", 404), ("files/job.log%00", 400), ("output?stream=stderr", 404)]:
            self.assertEqual(api.call("GET", f"jobs/{cluster}.0/{part}").status, status, part)
        self.assertEqual(api.call("GET", f"jobs/{cluster}.0/output").body, b"")
        self.assertEqual([file["name"] for file in api.get(f"jobs/{cluster}.0/files")["files"]], ["job.log"])

    def test_what_a_job_names_is_not_opened_unless_it_is_a_plain_file(self):
        api = self.serve().client()
        folder = self.pool.folder_for(self.pool.user.pw_name)
        cluster, _ = api.submit("output = pipe\nskip_filechecks = true\n" + HELD, directory=str(folder))
        os.mkfifo(folder / "pipe")
        reader = os.open(folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        with open(folder / "pipe", "wb") as writer, select.epoll() as readers_leaving:
            readers_leaving.register(writer, select.EPOLLET)
            os.close(reader)
            self.assertTrue(readers_leaving.poll(0))
            self.assertEqual(api.call("GET", f"jobs/{cluster}.0/output").body, b"")
            self.assertEqual(api.call("GET", f"jobs/{cluster}.0/files/pipe").status, 404)
            self.assertFalse(readers_leaving.poll(0))

    def test_head_is_get_without_the_body_and_a_wrong_method_is_told_the_right_ones(self):
        server = self.serve()
        api = server.client()
        cluster, _ = api.submit(HELD, [{"name": "data", "text": "x" * 500_000}])
        heads = [self.head(api, f"HEAD /api/v1/{path}") for path in (f"jobs/{cluster}.0/files/data", "jobs/9999.0")]
        file, absent, session, body = self.reply_to(
            server, b"".join(heads) + self.head(api, "GET /api/v1/session", "Connection: close")).split(b"\r\n\r\n")
        self.assertEqual([file[:12], absent[:12], session[:12]], [b"HTTP/1.1 200", b"HTTP/1.1 404", b"HTTP/1.1 200"])
        self.assertIn(b"Content-Length: 500000", file)
        self.assertIn(b"expires", body)
        for client, status in [(api, 200), (Client(0, "wrong"), 401)]:
            self.assertRegex(self.reply_to(server, self.head(client, "HEAD /api/v1/events")),
                             rb"\AHTTP/1.1 %d .*\n(.+\r\n)+\r\n\Z" % status)
        for path, allowed in [("jobs", "GET, HEAD, POST"), ("jobs/1/remove", "POST"), ("/", "GET, HEAD")]:
            answer = api.call("PUT", path)
            self.assertEqual((answer.status, answer.headers["Allow"]), (405, allowed))

    def test_a_server_that_cannot_have_the_usual_port_warns_of_it(self):
        with suppress(OSError):
            self.addCleanup(socket.create_server(("127.0.0.1", 8618)).close)
        server = self.pool.start("gleaner", "web")
        link = server.stdout.readline()
        server.terminate()
        self.assertIn("another program has port 8618", server.communicate()[1])
        self.assertRegex(link, r"127.0.0.1:(?!8618/)\d+/#code=")

    def test_bad_input_is_named(self):
        api = self.serve().client()
        for path, status, cause in [
                ("jobs?limit=1001", 400, "limit can't be"), ("jobs?offset=-1", 400, "offset"),
                ("jobs?state=asleep", 400, "asleep"), ("jobs?limit=1&limit=2", 400, "twice"),
                ("jobs?search=%f", 400, "%"), ("jobs?order=%ff", 400, "\ufffd"), ("jobs/x", 400, "not a job's id"),
                ("jobs/99999999999.0", 400, "not a job's id"), ("jobs/9999.0", 404, "9999.0"),
                ("usage?since=9&until=9", 400, "before"), ("usage?by=day&since=0", 400, "periods"),
                ("nothing", 404, "no route")]:
            self.assert_refused(api.call("GET", path), status, cause)
        for body, cause in [("{", "JSON"), ("[]", "not a JSON object"), ('{"files":' + "[" * 100_000, "deeper"),
                            ("[" + "{}," * 1_000_000, "20000 parts"), ("{}", "description"),
                            ('{"description": 1}', "must be a string"),
                            ('{"descripton": ""}', "descripton")]:
            self.assert_refused(api.call("POST", "jobs", body=body), 400, cause)
        for more, status, cause in [
                ({"files": [{"name": "../up", "text": ""}]}, 400, "no usable name"),
                ({"files": [{"name": "/tmp/x", "text": ""}]}, 400, "no usable name"),
                ({"files": [{"name": "a"}]}, 400, "either"),
                ({"files": [{"name": "a", "base64": "a=bc"}]}, 400, "base64"),
                ({"files": [{"name": "a", "base64": "a!bc"}]}, 400, "base64"),
                ({"files": [{"name": "a", "text": "", "executable": 1}]}, 400, "true or false"),
                ({"files": [{"name": "a", "text": ""}] * 1001}, 413, "1000 files"),
                ({"directory": "relative"}, 400, "absolute"), ({"directory": "/no/such"}, 404, "/no/such"),
                ({"description": "executable = /bin/true\nqueue 0"}, 422, "no job")]:
            self.assert_refused(api.call("POST", "jobs", {"description": HELD, **more}), status, cause)

    def test_http_has_limits_that_are_kept_from_the_head(self):
        server = self.serve()
        api = server.client()
        for sent, status in [
                (b"\x16\x03\x01 hello\r\n\r\n", 400),
                (self.head(api, "GET /api/v1", "Long: " + "x" * 17_000), 431),
                (b"GET /" + b"x" * 100_000, 431),
                (self.head(api, "POST /api/v1/jobs", f"Content-Length: {(64 << 20) + 1}"), 413),
                (self.head(Client(0, "wrong"), "POST /api/v1/jobs", "Content-Length: 1000000"), 401),
                (self.head(api, "POST /api/v1/session", "Content-Length: 4097"), 413),
                (self.head(api, "POST /api/v1/session", "Transfer-Encoding: chunked") +
                 (b"800\r\n" + b" " * 0x800 + b"\r\n") * 3, 413),
                (self.head(api, "GET /api/v1", "Content-Length: 1", "Content-Length: 2"), 400)]:
            self.assertEqual(self.reply_to(server, sent)[:12], b"HTTP/1.1 %d" % status, sent[:60])

    def test_a_connection_serves_many_requests_in_order(self):
        server = self.serve()
        api = server.client()
        replies = self.reply_to(server, self.head(api, "GET /api/v1/jobs/9999.0") + self.head(api, "GET /metrics") +
                                self.head(api, "GET /api/v1/history", "Connection: close"))
        self.assertEqual([reply[:3] for reply in replies.split(b"HTTP/1.1 ")[1:]], [b"404", b"200", b"200"])
        caller = self.dial(server, self.head(api, "POST /api/v1/jobs/9999/hold", "Expect: 100-continue",
                                             "Transfer-Encoding: chunked", "Connection: close"))
        with caller.makefile("rb") as stream:
            self.assertEqual(stream.readline() + stream.readline(), b"HTTP/1.1 100 Continue\r\n\r\n")
            caller.sendall(b"1\r\n{\r\n1\r\n}\r\n0\r\n\r\n")
            self.assertIn(b"cluster 9999 is not in the queue", stream.read())

    def test_slow_clients_are_dropped(self):
        server = self.serve()
        api = server.client()
        cluster, folder = api.submit(HELD)
        with open(folder / "large", "wb") as large:
            large.truncate(1 << 30)
        server.stop()

        server = self.serve("-patience", "2")
        children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children")
        deaf = self.dial(server, self.head(api, f"GET /api/v1/jobs/{cluster}.0/files/large"))
        self.assertEqual(deaf.recv(12), b"HTTP/1.1 200")
        starts = [b"", b"GET / HT", self.head(api, "POST /api/v1/jobs", "Content-Length: 100") + b"{"]
        for caller in [self.dial(server, start) for start in starts]:
            self.assertEqual(caller.recv(1), b"")
        eventually(lambda: children.read_text() == "")
        with deaf.makefile("rb") as stream:
            self.assertLess(len(stream.read()), 1 << 26)

    def test_a_crowd_keeps_no_user_out_and_a_user_has_limits(self):
        server = self.serve()
        api = server.client()
        with Events(api) as events:
            crowd = [self.dial(server) for _ in range(600)]
            self.assertEqual(api.call("GET", "session").status, 200)
            crowd[0].setblocking(False)
            self.assertEqual(crowd[0].recv(1), b"")
            cluster, folder = api.submit(HELD)
            events.until("jobs", bool)
        with open(folder / "large", "wb") as large:
            large.truncate(1 << 30)

        download = self.head(api, f"GET /api/v1/jobs/{cluster}.0/files/large")
        upload = self.head(api, "POST /api/v1/jobs", "Content-Length: 100", "Expect: 100-continue")
        for sent, limit in [(upload, 4), (download, 16), (self.head(api, "GET /api/v1/events"), 64)]:
            callers = []

            def admitted():
                callers.append(self.dial(server, sent))
                return callers[-1].recv(12) != b"HTTP/1.1 429"
            for _ in range(limit):
                eventually(admitted)  # The server may have yet to see that earlier ones have gone.
            self.assertFalse(admitted(), limit)
            for caller in callers:
                caller.close()

    def test_tokens_expire_are_revoked_and_outlast_the_server(self):
        server = self.serve()
        self.pool.output("gleaner", "web", "revoke", "all")
        revoked = server.client()
        [(name, user, kind, *_)] = map(str.split, self.pool.output("gleaner", "web", "tokens").splitlines()[1:])
        self.assertEqual((user, kind), (self.pool.user.pw_name, "script"))
        kept, brief, scraper = server.client(), server.client("-lifetime", "1s"), server.client("-metrics")
        code = self.pool.output("gleaner", "web", "link").split("=")[1]
        browser = Client(server.port, Client(server.port).call("POST", "session", {"code": code}).json(201)["token"])
        with Events(revoked) as events:
            self.assertEqual(self.pool.output("gleaner", "web", "revoke", name), "Revoked 1 token.")
            while events.next():
                pass
        eventually(lambda: brief.call("GET", "session").status == 401)
        server.stop()

        server = self.serve()
        for client, session, metrics in [(kept, 200, 200), (revoked, 401, 401), (brief, 401, 401), (browser, 401, 401),
                                         (scraper, 403, 200)]:
            client.port = server.port
            self.assertEqual((client.call("GET", "session").status, client.call("GET", "/metrics").status),
                             (session, metrics))

    def test_tls_is_needed_beyond_loopback(self):
        folder = self.pool.folder
        self.pool.output("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                         "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
                         "-keyout", "key", "-out", "cert")
        for words, cause in [(["-listen", "0.0.0.0"], "only on loopback"), (["-listen", ""], "only on loopback"),
                             (["-certificate", "cert"], "both"),
                             (["-certificate", "key", "-key", "key"], "certificate"),
                             (["token"], "no web server is running"), (["tokens", "-port", "1"], "means nothing"),
                             (["revoke"], "cannot make out"), (["-url", "pool.test/x"], "-url")]:
            done = self.pool.run("gleaner", "web", *words)
            self.assertEqual(done.returncode, 1, words)
            self.assertIn(cause, done.stderr)

        server = self.serve("-listen", "127.0.0.1", "-certificate", "cert", "-key", "key")
        self.assertEqual(server.url, f"https://127.0.0.1:{server.port}")
        self.assertIn("running already", self.pool.run("gleaner", "web", "-port", "0").stderr)
        api = server.client()
        api.tls = ssl.create_default_context(cafile=folder / "cert")
        text = "0123456789" * 300_000
        cluster, _ = api.submit(HELD, [{"name": "data", "text": text}])
        connection = api.connect()
        self.addCleanup(connection.close)
        for _ in range(2):
            api.send(connection, "GET", f"/api/v1/jobs/{cluster}.0/files/data", headers={"Origin": server.url})
            self.assertTrue(Answer(connection.getresponse()).body == text.encode())


if __name__ == "__main__":
    unittest.main()
