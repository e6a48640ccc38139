"""What a script or the dashboard does with the API, on a real pool. Each route and parameter is used at least once."""
import base64
import json
import os
import signal
import sys
import unittest
from pathlib import Path

from harness import Client, Events, OnAPool, contract, eventually, skip_all

try:
    from prometheus_client.parser import text_string_to_metric_families
except ImportError:
    skip_all("scripts/test installs python3-prometheus-client")

UNTIL_REMOVED = "echo started; echo trouble >&2; exec sleep 1000"


def ids(page):
    return [job["id"] for job in page["jobs"]]


class Api(OnAPool):
    config = "WS2.START = False\nWS1.StartIdleTime = 3\nWS1.ContinueIdleTime = 3\n"
    workstations = 2

    def setUp(self):
        self.server = self.serve()
        self.api = self.server.client()
        self.me = self.pool.user.pw_name
        self.addCleanup(self.pool.run, "condor_rm", "-all")
        eventually(lambda: self.api.get("jobs")["total"] == 0)

    def gauges(self):
        text = self.api.call("GET", "/metrics").body.decode()
        return {(sample.name, *sample.labels.values()): sample.value
                for family in text_string_to_metric_families(text) for sample in family.samples}

    def test_the_server_has_the_routes_that_the_file_describes(self):
        stranger = Client(self.server.port)
        self.assertCountEqual(stranger.get("/api/v1")["routes"], contract.ROUTES)
        self.assertEqual(stranger.call("GET", "openapi.yaml").body.decode(), contract.TEXT)
        for route, operation in contract.ROUTES.items():
            with self.subTest(route):
                method, path = route.format(id="999.0", path="x").split()
                remedy = self.api.call(method, path + "?unheard=1").json(400)["remedy"]
                taken = set(remedy.removeprefix("it takes ").split(", ")) - {"none"}
                self.assertEqual(taken, contract.query_parameters(route))
                needs_token = "has no token" in stranger.call(method, path).body.decode()
                self.assertEqual(needs_token, operation.get("security") != [])

    def test_a_link_signs_in_once_and_signing_out_ends_the_token(self):
        stranger = Client(self.server.port)
        self.assertEqual(Client(self.server.port, self.server.code).call("GET", "session").status, 401)
        self.assertEqual(stranger.call("POST", "session", {"code": self.api.token}).status, 401)
        answer = stranger.call("POST", "session", {"code": self.server.code})
        self.assertNotIn("Set-Cookie", answer.headers)
        browser = Client(self.server.port, answer.json(201)["token"])
        self.assert_refused(stranger.call("POST", "session", {"code": self.server.code}), 401, "has been used")
        session = browser.get("session")
        self.assertEqual((session["user"], session["host"]), (self.me, "localhost"))
        with Events(browser) as events:
            self.assertEqual(browser.call("DELETE", "session").status, 204)
            while events.next():
                pass
        self.assertEqual(browser.call("GET", "session").status, 401)
        for words in (["web"], ["web", "link"]):
            url, code = self.pool.output("gleaner", *words).split("/#code=")
            self.assertEqual(url, self.server.url)
            self.assertEqual(stranger.call("POST", "session", {"code": code}).status, 201)

    def test_a_job_takes_its_files_and_gives_back_its_own(self):
        data = os.urandom(3_000_001)
        with Events(self.api, f"?owner={self.me}") as events:
            cluster, folder = self.api.submit_script(
                "mkdir made; cat 'in/dätä 1' 'in/dätä 1' >'made/twice é'; printf 0123456789; sleep 1; exit 3",
                "transfer_input_files = in\ntransfer_output_files = made\nbatch_name = <b>é\nqueue",
                [{"name": "in/dätä 1", "base64": base64.b64encode(data).decode()}])
            job = f"{cluster}.0"
            news = events.until("jobs", lambda news: job in [row["id"] for row in news["left"]])
        [left] = [row for row in news["left"] if row["id"] == job]
        self.assertEqual((left["id"], left["state"], left["exit_code"], left["name"]), (job, "completed", 3, "<b>é"))
        self.assertEqual(folder.parent, self.pool.folder / "gleaner-jobs")

        detail = self.api.get(f"jobs/{job}")
        self.assertEqual((detail["job"], detail["in_queue"], detail["waiting"]), (left, False, None))
        self.assertEqual([(run["machine"], run["outcome"]) for run in detail["runs"]], [("ws1", "exited")])
        self.assertEqual([event["kind"] for event in detail["events"] if event["kind"] != "other"],
                         ["submitted", "started", "terminated"])
        self.assertRegex(detail["events"][-1]["text"], r"(?s)^Job terminated\..*return value 3.*(?<!\.\.\.)$")
        self.assertEqual(detail["attributes"]["Owner"], f'"{self.me}"')

        for query, body, following in [("", b"0123456789", "10"), ("?limit=3", b"789", "10"),
                                       ("?offset=2&limit=3", b"234", "5"), ("?offset=99", b"", "10"),
                                       ("?stream=stderr", b"", "0")]:
            answer = self.api.call("GET", f"jobs/{job}/output{query}")
            self.assertEqual((answer.body, answer.headers["Gleaner-Next-Offset"]), (body, following), query)
        self.assertEqual([(file["name"], file["is_folder"]) for file in self.api.get(f"jobs/{job}/files")["files"]],
                         [("err", False), ("in", True), ("job.log", False), ("job.sh", False), ("made", True),
                          ("out", False)])
        [made] = self.api.get(f"jobs/{job}/files?folder=made")["files"]
        self.assertEqual((made["name"], made["bytes"]), ("twice é", 2 * len(data)))
        self.assertTrue(self.api.call("GET", f"jobs/{job}/files/made/twice%20%C3%A9").body == data + data)

        for by, key in [("user", self.me), ("machine", "ws1"), ("group", "")]:
            [row] = self.api.get(f"usage?by={by}")["rows"]
            self.assertEqual(row["key"], key)
            self.assertGreaterEqual(row["kept_core_seconds"], 1)
        self.assertRegex(self.api.get("usage?by=day")["rows"][-1]["key"], r"^\d{4}-\d\d-\d\d$")
        self.assertEqual(self.api.get("usage?since=1000&until=2000")["rows"], [])

    def test_a_submission_is_warned_of_what_can_never_run(self):
        greedy = "executable = /bin/true\nrequest_cpus = 99\nqueue"
        made = self.api.call("POST", "jobs", {"description": greedy}).json(201)
        self.assertIn("99", made["warnings"][0]["cause"])
        waiting = self.api.get(f"jobs/{made['clusters'][0]['id']}.0")["waiting"]
        self.assertIn(waiting["reason"], self.pool.output("condor_q", "-analyze"))
        self.assertEqual(waiting["machines"]["rejected_by_job"], 2)
        self.assertIn(0, [clause["slots_matched"] for clause in waiting["clauses"]])

    def test_a_refused_submission_queues_nothing_and_leaves_no_file(self):
        files = [{"name": "deep/down/input", "text": "x"}]
        wrong = {"description": "executable = /bin/true\nqueue\nrequest_memory = 4 GG\nqueue", "files": files}
        folder = self.pool.folder_for(self.me)
        Path(folder, "precious").write_text("mine")
        before = sorted(self.pool.folder.glob("gleaner-jobs/*"))
        self.assertEqual(self.api.call("POST", "jobs", wrong).json(422)["line"], 3)
        self.assertEqual(sorted(self.pool.folder.glob("gleaner-jobs/*")), before)
        self.assertEqual(self.api.call("POST", "jobs", {**wrong, "directory": str(folder)}).status, 422)
        clash = {"description": "executable = /bin/true\nqueue", "directory": str(folder),
                 "files": [*files, {"name": "precious", "text": "theirs"}]}
        self.assert_refused(self.api.call("POST", "jobs", clash), 409, "precious")
        self.assertEqual([(path.name, path.read_text()) for path in folder.iterdir()], [("precious", "mine")])
        self.assertEqual(self.pool.output("condor_q", "-af", "ClusterId"), "")

    def test_a_refused_submission_spares_what_others_have_put_in_its_folders(self):
        folder = self.pool.folder_for(self.me)
        wrong = {"description": "include command : /bin/touch deep/theirs\nqueue", "directory": str(folder),
                 "files": [{"name": "deep/down/input", "text": "x"}]}
        self.assertEqual(self.api.call("POST", "jobs", wrong).status, 422)
        self.assertEqual(sorted(folder.rglob("*")), [folder / "deep", folder / "deep/theirs"])

    def test_a_submission_that_loses_the_schedd_may_be_tried_again(self):
        crash = "include command : /bin/sh -c 'gleaner pool crash schedd >/dev/null'\n"
        with Events(self.api) as events:
            answer = self.api.call("POST", "jobs", {"description": f"executable = /bin/true\nqueue\n{crash}"
                                                                   "executable = /bin/false\nqueue"})
            events.until("ready", lambda ready: ready["schedd"])
        self.assert_refused(answer, 503, "lost the schedd")
        self.assertEqual(self.api.get("jobs")["total"], 0)

    def test_a_running_job_is_read_held_released_and_removed(self):
        cluster, _ = self.api.submit_script(UNTIL_REMOVED)
        job = f"{cluster}.0"
        for stream, text in [("stdout", b"started\n"), ("stderr", b"trouble\n")]:
            eventually(lambda: self.api.call("GET", f"jobs/{job}/output?stream={stream}").body == text)
        self.assertEqual([run["end"] for run in self.api.get(f"jobs/{job}")["runs"]], [None])
        eventually(lambda: ids(self.api.get("jobs?machine=ws1")) == [job])
        self.assertEqual(ids(self.api.get("jobs?machine=ws2")), [])
        [share] = eventually(lambda: [user for user in self.api.get("shares")["users"]
                                      if user["cores"] == 1 and user["jobs_running"] == 1])
        self.assertEqual((share["user"], share["fair_share"]), (self.me, 1))

        self.assert_refused(self.api.call("POST", f"jobs/{job}/release"), 409, "is not held")
        self.assertEqual(self.api.call("POST", f"jobs/{job}/hold", {"reason": "wrong\ninput"}).json()["done"], 1)
        self.assertIn("wrong", self.api.wait_for(job, "held")["job"]["hold_reason"])
        self.assertEqual(self.api.call("POST", f"jobs/{job}/hold").json(), {"done": 0, "already": 1, "wrong_state": 0})
        self.assertEqual(self.api.call("POST", f"jobs/{cluster}/release").json()["done"], 1)
        self.api.wait_for(job, "running")
        self.assertEqual(self.api.call("POST", f"jobs/{cluster}/remove").json()["done"], 1)
        self.assertEqual([run["outcome"] for run in self.api.wait_for(job, "removed")["runs"]], ["held", "removed"])
        self.assert_refused(self.api.call("POST", f"jobs/{job}/remove"), 404, "not in the queue")

    def test_shares_follow_priorities_and_what_is_charged(self):
        lines = "requirements = false\naccounting_group_user = "
        for name, factor in [("ann", "1000"), ("bob", "3000")]:
            self.api.submit(f"executable = /bin/true\n{lines}{name}\nqueue")
            self.pool.output("condor_userprio", "-setfactor", f"{name}@localhost", factor)
        eventually(lambda: {user["user"]: round(user["fair_share"], 2) for user in self.api.get("shares")["users"]
                            if user["fair_share"]} == {"ann": 0.75, "bob": 0.25})

    def test_a_long_queue_is_paged_filtered_and_counted(self):
        held = "executable = /bin/true\narguments = Seed-$(Process)-\nhold = true\nqueue 700"
        with Events(self.api) as events:
            big = int(self.pool.output("condor_submit", "-terse", stdin=held).split(".")[0])
            news = events.until("jobs", lambda news: news["totals"]["held"] == 700)
        self.assertEqual((len(news["changed"]), news["more"]), (500, True))
        with Events(self.api, f"?cluster={big + 1}") as events:
            self.api.call("POST", f"jobs/{big}.699/hold").json()
            self.pool.output("condor_prio", "-p", "5", f"{big}.699")
            small, _ = self.api.submit("executable = /bin/true\nrequirements = false\nbatch_name = Lone\nqueue 2")
            self.assertEqual([job["id"] for job in events.until("jobs", bool)["changed"]], [f"{small}.0", f"{small}.1"])

        for query, total, wanted in [
                ("limit=3", 702, [f"{small}.1", f"{small}.0", f"{big}.699"]),
                ("order=oldest&offset=9&limit=2", 702, [f"{big}.9", f"{big}.10"]),
                ("offset=702", 702, []),
                ("state=idle,running", 2, [f"{small}.1", f"{small}.0"]),
                (f"cluster={big}&limit=0", 700, []),
                ("search=sEED-41-", 1, [f"{big}.41"]),
                (f"search=lone&owner={self.me}&limit=1", 2, [f"{small}.1"]),
                ("owner=someone", 0, []),
                ("dags=true", 0, [])]:
            page = self.api.get("jobs?" + query)
            self.assertEqual((page["total"], ids(page)), (total, wanted), query)
        totals = self.api.get("jobs?state=idle")["totals"]
        self.assertEqual((totals["idle"], totals["held"], sum(totals.values())), (2, 700, 702))
        gauges = self.gauges()
        self.assertEqual((gauges["gleaner_jobs", "held"], gauges["gleaner_user_jobs", self.me, "idle"]), (700, 2))

        self.api.call("POST", f"jobs/{big}/remove").json()
        eventually(lambda: self.api.get("jobs")["total"] == 2)
        for proc in (1, 0):
            self.api.call("POST", f"jobs/{small}.{proc}/remove").json()
            self.api.wait_for(f"{small}.{proc}", "removed")
        for query, wanted, more in [("limit=2", [f"{small}.0", f"{small}.1"], True),
                                    (f"cluster={small}&owner={self.me}&offset=1&limit=1", [f"{small}.1"], False),
                                    (f"cluster={small}&owner=someone", [], False), ("owner=someone", [], False)]:
            page = self.api.get("history?" + query)
            self.assertEqual((ids(page), page["more"]), (wanted, more), query)
        for chosen in ("", f"owner={self.me}", f"cluster={big}", f"cluster={big}&owner={self.me}"):
            whole = ids(self.api.get(f"history?{chosen}&limit=700"))
            self.assertEqual(ids(self.api.get(f"history?{chosen}&offset=600&limit=3")), whole[600:603], chosen)
            self.assertEqual(len(whole), 700)

    def test_the_map_of_machines_follows_jobs_and_owners(self):
        def ws1_is(state, activity):
            return lambda news: any(machine["name"] == "ws1" and machine["state"] == state and
                                    [claim["activity"] for claim in machine["claims"]] == [activity]
                                    for machine in news["changed"])

        eventually(lambda: [machine["state"] for machine in self.api.get("machines")["machines"]] ==
                   ["idle", "unavailable"])
        with Events(self.api) as events:
            cluster, _ = self.api.submit_script(UNTIL_REMOVED, "request_memory = 512\nqueue")
            news = events.until("machines", ws1_is("busy", "busy"))
            self.assertEqual(news["cores"], {"busy": 1, "idle": 1, "owner": 0, "unavailable": 2})
            busy = self.api.get("machines")["machines"][0]
            self.assertEqual([busy[key] for key in ("cpus", "cpus_used", "memory_mib", "memory_mib_used")],
                             [2, 1, 4096, 512])
            self.assertEqual((busy["claims"][0]["job"], busy["claims"][0]["user"]), (f"{cluster}.0", self.me))
            gauges = self.gauges()
            self.assertEqual([gauges["gleaner_machines", "busy"], gauges["gleaner_user_cores", self.me],
                              gauges["gleaner_memory_bytes", "claimed"]], [1, 1, 512 << 20])
            self.pool.output("gleaner", "pool", "touch", "ws1")
            self.assertEqual(events.until("machines", ws1_is("owner", "suspended"))["cores"]["owner"], 2)
            events.until("machines", ws1_is("busy", "busy"))
            self.pool.output("condor_off", "ws2")
            self.addCleanup(eventually, lambda: len(self.api.get("machines")["machines"]) == 2)
            self.addCleanup(self.pool.output, "condor_on", "ws2")
            self.assertEqual(events.until("machines", lambda news: news["left"])["left"], ["ws2"])
        points = self.api.get("activity?seconds=600&points=1000")["points"]
        self.assertGreater(sum(point["cores"]["owner"] for point in points), 0)

    def test_a_dag_is_drawn_with_its_nodes_states(self):
        folder = self.pool.folder
        Path(folder, "node.sub").write_text("executable = /bin/sh\narguments = \"-c '$(script)'\"\nqueue\n")
        scripts = {"first": "true", "bad": "false", "slow": "sleep 1000", "after_bad": "true", "after_slow": "true"}
        Path(folder, "flow.dag").write_text(
            "".join(f'JOB {name} node.sub\nVARS {name} script="{script}"\n' for name, script in scripts.items()) +
            "PARENT first CHILD bad slow\nPARENT bad CHILD after_bad\nPARENT slow CHILD after_slow\n")
        self.pool.output("condor_submit_dag", "flow.dag")
        [manager] = eventually(lambda: self.api.get("jobs?dags=true")["jobs"])
        cluster = manager["id"].split(".")[0]

        def states():
            answer = self.api.call("GET", f"dags/{cluster}")
            return answer.status == 200 and [node["state"] for node in answer.json()["nodes"]]
        eventually(lambda: states() == ["done", "failed", "running", "futile", "waiting"])
        dag = self.api.get(f"dags/{cluster}")
        self.assertEqual([node["name"] for node in dag["nodes"]], list(scripts))
        self.assertCountEqual(dag["edges"], [[0, 1], [0, 2], [1, 3], [2, 4]])
        slow = dag["nodes"][2]["cluster"]
        eventually(lambda: [(job["id"], job["node"]) for job in self.api.get(f"jobs?dag={cluster}")["jobs"]] ==
                   [(f"{slow}.0", "slow")])
        self.assert_refused(self.api.call("GET", f"dags/{slow}"), 404, "manages no DAG")
        self.api.call("POST", f"jobs/{slow}/hold").json()
        self.assertEqual(states()[2], "held")
        self.api.call("POST", f"jobs/{slow}/remove").json()
        self.api.wait_for(manager["id"], "completed")
        self.assertEqual(states(), ["done", "failed", "failed", "futile", "futile"])
        self.assertEqual(ids(self.api.get("history?dags=true")), [manager["id"]])
        self.assertEqual(ids(self.api.get("history?dags=true&offset=1")), [])

    def test_the_server_outlives_the_daemons(self):
        cluster, _ = self.api.submit("executable = /bin/true\nhold = true\nqueue 3")
        for daemon in ("schedd", "collector"):
            with Events(self.api) as events:
                self.pool.output("gleaner", "pool", "crash", daemon)
                events.until("ready", lambda ready: not ready[daemon])
                events.until("ready", lambda ready: ready[daemon])
        self.assertEqual(self.api.get("jobs")["total"], 3)
        eventually(lambda: len(self.api.get("machines")["machines"]) == 2)
        with Events(self.api) as events:
            self.api.call("POST", f"jobs/{cluster}.1/remove").json()
            self.assertEqual(events.until("jobs", lambda news: news["left"])["totals"]["held"], 2)

    def test_a_server_that_was_stopped_for_a_while_catches_up(self):
        self.server.process.send_signal(signal.SIGSTOP)
        self.addCleanup(self.server.process.send_signal, signal.SIGCONT)
        held = "executable = /bin/true\nhold = true\nqueue 3"
        first = self.pool.output("condor_submit", "-terse", stdin=held).split()[0]
        self.pool.output("condor_rm", first)
        self.server.process.send_signal(signal.SIGCONT)
        eventually(lambda: ids(self.api.get("jobs")) == [first[:-1] + "2", first[:-1] + "1"])

    def test_the_example_runs(self):
        script = Path(contract.SOURCE, "examples/api/sweep.py").read_text()
        printed = self.pool.output("/usr/bin/python3", "-", self.server.url, stdin=script,
                                   env={"GLEANER_TOKEN": self.api.token})
        self.assertEqual(sorted(json.loads(line)["primes"] for line in printed.splitlines()), [25, 168, 1229])


if __name__ == "__main__":
    if not unittest.main(exit=False).result.wasSuccessful():
        sys.exit(1)
    described = {(route, name) for route in contract.ROUTES for name in contract.query_parameters(route)}
    untried = (set(contract.ROUTES) - contract.succeeded) | (described - contract.parameters_used)
    if untried and len(sys.argv) == 1:
        sys.exit(f"No test has had a good answer for {sorted(map(str, untried))}")
