"""Root's server, for two users: each token has its own user's rights and no others. `daemon` is on every Debian."""
import os
import pwd
import unittest
from pathlib import Path

from harness import OnAPool, eventually, skip_all


class Users(OnAPool):
    def setUp(self):
        self.addCleanup(self.pool.run, "condor_rm", "-all", user="root")

    def serve_both(self):
        self.server = self.serve(user="root")
        return self.server.client(user="nobody"), self.server.client(user="daemon")

    def test_a_user_reads_and_changes_only_what_is_theirs(self):
        nobody, daemon = self.serve_both()
        self.assertEqual(daemon.get("session")["user"], "daemon")
        private = self.pool.folder_for("nobody")
        cluster, _ = nobody.submit_script("echo secret; exec sleep 1000", "log = log\nqueue", directory=str(private))
        job = f"{cluster}.0"
        self.assertEqual(Path(private, "job.sh").owner(), "nobody")
        eventually(lambda: nobody.call("GET", f"jobs/{job}/output").body == b"secret\n")

        seen = daemon.get(f"jobs/{job}")
        self.assertEqual((seen["job"]["owner"], seen["events"]), ("nobody", []))
        self.assertNotEqual(nobody.get(f"jobs/{job}")["events"], [])
        for action in ("hold", "release", "remove"):
            self.assert_refused(daemon.call("POST", f"jobs/{job}/{action}"), 403, "another user's")
        self.assert_refused(daemon.call("GET", f"jobs/{job}/output"), 403, "belongs to nobody")
        nobody.call("POST", f"jobs/{job}/hold").json()
        for part in ("output", "files", "files/job.sh"):
            self.assert_refused(daemon.call("GET", f"jobs/{job}/{part}"), 403, "Permission denied")
            self.assertEqual(nobody.call("GET", f"jobs/{job}/{part}").status, 200)

        own = str(self.pool.folder_for("daemon"))
        for submission, status in [
                ({"description": "executable = /bin/true\nqueue", "directory": str(private)}, 403),
                ({"description": f"executable = {private}/job.sh\nqueue", "directory": own}, 422),
                ({"description": f"include : {private}/job.sh\nqueue", "directory": own}, 422)]:
            self.assertEqual(daemon.call("POST", "jobs", submission).status, status, submission)
        cluster, _ = daemon.submit('executable = /bin/true\n+Out = "/etc/shadow"\nhold = true\nqueue', directory=own)
        self.assertEqual(daemon.get(f"jobs/{cluster}.0")["job"]["owner"], "daemon")
        self.assert_refused(daemon.call("GET", f"jobs/{cluster}.0/output"), 403, "Permission denied")

    def test_a_request_runs_with_its_user_s_ids_and_none_of_root_s_environment(self):
        _, daemon = self.serve_both()
        script = "id -u; id -G; grep CapEff /proc/self/status; echo $HOME"
        cluster, _ = daemon.submit(
            "executable = /bin/true\nhold = true\ninclude command : /bin/sh -c 'sh job.sh >seen'\nqueue",
            [{"name": "job.sh", "text": script}], directory=str(self.pool.folder_for("daemon")))
        account = pwd.getpwnam("daemon")
        self.assertEqual(daemon.call("GET", f"jobs/{cluster}.0/files/seen").body.decode().split(),
                         [str(account.pw_uid), str(account.pw_gid), "CapEff:", "0" * 16, account.pw_dir])

    def test_only_root_handles_another_user_s_tokens(self):
        nobody, daemon = self.serve_both()

        def web(user, *words):
            return self.pool.run("gleaner", "web", *words, user=user)

        def users_listed(user):
            return {line.split()[1] for line in web(user, "tokens").stdout.splitlines()[1:]}
        for words in (["token"], ["link"], ["tokens"], ["revoke", "all"]):
            self.assertIn("only root", web("daemon", *words, "-user", "nobody").stderr)
        self.assertEqual((users_listed("daemon"), users_listed("root")), ({"daemon"}, {"root", "nobody", "daemon"}))
        theirs = web("nobody", "tokens").stdout.splitlines()[-1].split()[0]
        self.assertIn("no token with that id", web("daemon", "revoke", theirs).stderr)
        self.assertEqual(web("daemon", "revoke", "all").returncode, 0)
        self.assertEqual([client.call("GET", "session").status for client in (nobody, daemon)], [200, 401])
        self.assertEqual(self.server.client("-user", "daemon", user="root").get("session")["user"], "daemon")
        self.assertEqual(web("root", "revoke", "all", "-user", "nobody").returncode, 0)
        self.assertEqual(nobody.call("GET", "session").status, 401)

    def test_a_user_who_does_not_administer_the_pool_can_run_their_own_server(self):
        home = {"HOME": str(self.pool.folder_for("daemon"))}
        server = self.serve(user="daemon", env=home)
        api = server.client(user="daemon", env=home)
        self.assertEqual([machine["name"] for machine in api.get("machines")["machines"]], ["ws1"])
        self.assertEqual(api.get("jobs?owner=daemon&state=idle")["total"], 0)
        self.assertIn("no web server", self.pool.run("gleaner", "web", "token", user="nobody").stderr)
        self.assertIn("another user's own", self.pool.run("gleaner", "web", "token", user="root", env=home).stderr)


if __name__ == "__main__":
    if os.geteuid() != 0:
        skip_all("acting as two users needs root")
    unittest.main()
