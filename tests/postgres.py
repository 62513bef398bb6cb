"""A real PostgreSQL server on loopback, with passwords, for one test session."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

from parts import ROOT, missing
from project import until

PASSWORD = "s3cret/p@ss-w0rd"


def binaries():
    named = os.environ.get("SUREFOOT_TEST_POSTGRES")
    folders = [named, f"{named}/bin"] if named else [str(ROOT / ".venv/postgres/bin"), os.environ["PATH"]]
    initdb = shutil.which("initdb", path=os.pathsep.join(folders))
    if not initdb:
        missing("PostgreSQL (make postgres, or name its folder in SUREFOOT_TEST_POSTGRES)")
    return Path(initdb).resolve().parent


class Postgres:
    """`url` is the superuser's. `database()` makes an empty database and gives the superuser's URL for it."""

    password = PASSWORD

    def __enter__(self):
        programs = binaries()
        self._numbers = itertools.count()
        # Not under pytest's folder, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix="surefoot-postgres-"))
        (self.folder / "password").write_text(PASSWORD)
        user = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            user |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale"]
        made = subprocess.run([programs / "initdb", *options, "-E", "UTF8", "data"], capture_output=True, **user)
        assert made.returncode == 0, made.stderr.decode()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        settings = [f"--port={self.port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off"]
        with (self.folder / "log").open("w") as log:
            self._server = subprocess.Popen([programs / "postgres", "-D", "data", *settings], stderr=log, **user)
        self.url = self.url_of("postgres")
        try:
            until(self._ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()
        shutil.rmtree(self.folder)

    def _ready(self):
        log = (self.folder / "log").read_text()
        assert self._server.poll() is None, log
        return "ready to accept connections" in log

    def url_of(self, database, user="postgres", password=PASSWORD):
        return f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}"

    def database(self, script=None):
        name = f"test_{next(self._numbers)}"
        self.execute(self.url, f"CREATE DATABASE {name}")
        if script:
            self.execute(self.url_of(name), script)
        return self.url_of(name)

    def needs(self, extension):
        if not self.execute(self.url, f"SELECT 1 FROM pg_available_extensions WHERE name = '{extension}'"):
            missing(f"PostgreSQL's {extension} extension (make postgres)")

    def execute(self, url, sql):
        """Run any SQL, with no guard. Gives the rows of the first statement, if it has any."""
        import psycopg

        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None
