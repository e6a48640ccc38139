"""Transactions on a SQLite database, in the journal mode that the argument names."""
import random
import sqlite3
import sys

from steps import steps

random.seed(1)
database = sqlite3.connect("ledger.db", isolation_level=None)
assert database.execute(f"PRAGMA journal_mode = {sys.argv[1]}").fetchone() == (sys.argv[1],)
database.executescript("""PRAGMA cache_size = 5; PRAGMA wal_autocheckpoint = 50; PRAGMA synchronous = NORMAL;
                          CREATE TABLE entries (account INTEGER PRIMARY KEY, amount, note)""")
for step in steps():
    database.execute("BEGIN")
    for _ in range(20):
        database.execute("INSERT INTO entries VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET amount = amount + ?2",
                         (random.randrange(500), step, random.randbytes(300)))
    database.execute("DELETE FROM entries WHERE account % 50 = ?", (step % 50,))
    database.execute("ROLLBACK" if step % 7 == 0 else "COMMIT")
    print(step, *database.execute("SELECT count(*), sum(account * amount) FROM entries"))
assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
database.close()
