"""Downloads from a loopback server that misbehaves in a given way at each request."""

import hashlib
import io
import random
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from pyrfn.errors import UserError
from pyrfn.ingest import transfer
from pyrfn.ingest.download import fetch_archives

CONTENT = random.Random(0).randbytes(2**20)
PIECE = transfer.CHUNK_BYTES  # what a broken answer delivers
with zipfile.ZipFile(_buffer := io.BytesIO(), "w") as _zipped:
    _zipped.writestr(zipfile.ZipInfo("audio"), CONTENT)
ARCHIVE = _buffer.getvalue()
CHECKSUMS = {"a.zip": f"md5:{hashlib.md5(ARCHIVE).hexdigest()}"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host = self.server
        fault = host.faults.pop(0) if host.faults else ""
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        host.starts.append(start)
        host.agent = self.headers["User-Agent"]
        if isinstance(fault, int):
            self.answer(fault, {"Retry-After": 90} if fault == 429 else {})
        elif fault == "page":
            self.answer(200, {"Content-Length": 15})
            self.wfile.write(b"Back in an hour")
        elif start >= len(ARCHIVE):
            self.answer(416, {"Content-Range": f"bytes */{len(ARCHIVE)}"})
        else:
            self.send_archive(start, fault)

    def send_archive(self, start, fault):
        start = 0 if "whole" in fault else start // 2 if fault == "elsewhere" else start
        headers = {"Content-Length": len(ARCHIVE) - start}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(ARCHIVE) - 1}/{len(ARCHIVE)}"
        self.answer(206 if start else 200, headers)
        if fault != "elsewhere":
            broken = "drop" in fault or fault == "stall"
            self.wfile.write(ARCHIVE[start : start + PIECE if broken else None])
        if fault == "stall":
            self.rfile.read()  # until the client hangs up

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        http.faults, http.starts, http.pauses = [], [], []
        monkeypatch.setattr(transfer, "time", SimpleNamespace(sleep=http.pauses.append))

        def fetch(*faults, checksums=CHECKSUMS):
            http.faults[:], http.starts[:] = faults, []
            urls = {"a.zip": f"http://127.0.0.1:{http.server_port}/a.zip"}
            fetch_archives(urls, checksums, tmp_path)
            assert (tmp_path / "audio").read_bytes() == CONTENT
            assert not list(tmp_path.rglob("*.part"))

        http.fetch = fetch
        yield http
        http.shutdown()


def leave(folder, name, content):
    (folder / "archives").mkdir()
    (folder / "archives" / name).write_bytes(content)


def test_drops_are_resumed_for_as_long_as_each_gains_something(host):
    host.fetch(*["drop"] * 8)
    assert host.starts == [n * PIECE for n in range(9)]
    assert host.agent.startswith("pyrfn/")


def test_a_maintenance_page_loses_nothing(host):
    host.fetch("drop", "page", "page")
    assert host.starts == [0, PIECE, PIECE, PIECE]


def test_a_stall_is_resumed(host, monkeypatch):
    monkeypatch.setattr(transfer, "STALL_SECONDS", 1)
    host.fetch("stall")
    assert host.starts[-1] == PIECE


@pytest.mark.parametrize(("fault", "last"), [("whole", 2 * PIECE), ("elsewhere", 0)])
def test_a_server_that_does_not_send_the_range_starts_the_file_again(host, fault, last):
    host.fetch("drop", "drop", fault)
    assert host.starts[-1] == last


def test_a_server_that_ignores_ranges_and_always_drops_is_given_up(host):
    with pytest.raises(UserError, match="cannot download it"):
        host.fetch(*["whole, drop"] * 20)
    assert host.pauses == list(transfer.PAUSES)


def test_pauses_grow_and_follow_the_servers_wish(host, capsys):
    host.fetch(503, 503, 429)
    assert host.pauses == [1, 4, 90]
    assert "HTTP 429 Too Many Requests; trying again in 90 s" in capsys.readouterr().err


def test_a_refusal_shows_its_status_and_is_not_repeated(host, tmp_path):
    with pytest.raises(UserError, match=r"HTTP 403 Forbidden.*--corpus-dir"):
        host.fetch(403)
    assert not host.pauses and not list(tmp_path.rglob("*.part"))


@pytest.mark.parametrize(("checksums", "start"), [(CHECKSUMS, PIECE), ({}, 0)])
def test_the_next_command_goes_on_if_a_checksum_will_vouch_for_it(host, checksums, start):
    with pytest.raises(UserError, match="HTTP 503"):
        host.fetch("drop", *[503] * 9, checksums=checksums)
    host.fetch(checksums=checksums)
    assert host.starts == [start]


@pytest.mark.parametrize(
    ("name", "content", "starts"),
    [
        ("a.zip", ARCHIVE, []),
        ("a.zip", ARCHIVE[:9], [0]),
        ("a.zip.part", ARCHIVE, [len(ARCHIVE)]),
        ("a.zip.part", ARCHIVE + b"x", [len(ARCHIVE) + 1, 0]),
    ],
    ids=["whole", "damaged", "not yet renamed", "too long"],
)
def test_what_an_earlier_command_left_is_used_if_it_is_sound(host, tmp_path, name, content, starts):
    leave(tmp_path, name, content)
    host.fetch()
    assert host.starts == starts


def test_a_wrong_start_fails_the_checksum_and_is_discarded(host, tmp_path):
    leave(tmp_path, "a.zip.part", b"something else")
    with pytest.raises(UserError, match="wrong checksum"):
        host.fetch()
    host.fetch()
    assert host.starts == [0]


def test_an_address_without_a_scheme_is_refused(tmp_path):
    with pytest.raises(UserError, match="check the address"):
        fetch_archives({"a.zip": "mirror/a.zip"}, {}, tmp_path)
