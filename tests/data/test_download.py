"""Downloads, only ever from a server of the test's own on the loopback address."""

import gzip
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from nnrun.data.fashion_mnist import DEBIAN_FOLDER

BODIES = {
    "page": b"<!DOCTYPE html><p>Log in",
    "fragment": b"\xef\xbb\xbf\n <!-- gate -->\n<div>a,b\n1,2",
    "xml": b'<?xml version="1.0"?><Error>Denied</Error>',
    "plea": b"Please <a href=/login>log in</a>",
    "json": b'{"error": "denied"}',
    "pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "half": gzip.compress(b"price,size\n" + b"1,2\n" * 999)[:-9],
    "wrong": gzip.compress(b"?"),
}


@pytest.fixture
def server(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    table, asked = (tmp_path / "shop.csv").read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            kind, _, name = self.path[1:].partition("/")
            if kind == "absent":
                return self.send_error(404)
            body = BODIES.get(kind, table)
            body = (DEBIAN_FOLDER / name).read_bytes() if kind == "fashion" else body
            self.send_response(int(kind) if kind.isdecimal() else 200)
            self.send_header("Content-Type", "text/html")
            if kind == "302":
                self.send_header("Location", "/table")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:500] if kind == "cut" else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        http.url, http.asked = f"http://127.0.0.1:{http.server_port}", asked
        yield http
        http.shutdown()


def downloading(config, url):
    return config(dataset={"path": "data/got.csv", "url": url, "ignore": "sold"})


def test_processes_started_together_share_one_download(spawn, server, config, tmp_path):
    path = downloading(config, f"{server.url}/table")
    processes = [spawn(f"train {path} --no-report") for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert server.asked == ["/table"]
    assert (tmp_path / "data/got.csv").read_bytes() == (tmp_path / "shop.csv").read_bytes()
    assert len(list(tmp_path.glob("outputs/shop/*/model.keras"))) == 2


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("absent", "answered 404"),
        ("cut", "cut short"),
        *((other, "not the table") for other in ("json", "pointer", "half")),
        *((status, f"answered {status}") for status in ("202", "206", "300")),
        *((page, "a web page") for page in ("page", "fragment", "xml", "plea")),
    ],
)
def test_a_failed_download_says_where_to_put_the_file(nnrun, server, config, kind, cause):
    message = nnrun(f"train {downloading(config, f'{server.url}/{kind}')}", status=2).err
    assert cause in message
    assert "save it as data/got.csv" in message
    assert not list(Path("data").glob("*.csv"))
    assert not Path("outputs").exists()


def test_a_redirect_is_followed(nnrun, server, config):
    nnrun(f"check {downloading(config, f'{server.url}/302')}")
    assert Path("data/got.csv").read_bytes() == Path("shop.csv").read_bytes()


def test_a_download_is_only_ever_saved_as_a_table(nnrun, server, config):
    path = config(dataset={"path": "startup.py", "url": f"{server.url}/table"})
    assert "only as a table" in nnrun(f"train {path}", status=2).err
    assert not server.asked


def test_a_server_that_is_down(nnrun, config, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        path = downloading(config, f"http://127.0.0.1:{unused.getsockname()[1]}/a")
        assert "cannot be reached" in nnrun(f"train {path}", status=2).err


def test_fashion_mnist_is_checked_against_its_checksums(nnrun, server, configs):
    command = (
        f"check {configs}/fashion_mnist.yaml --json --set dataset.path=here --set dataset.url="
    )
    assert "wrong checksum" in nnrun(f"{command}{server.url}/wrong", status=2).err
    assert not list(Path("here").glob("*.gz"))
    if not DEBIAN_FOLDER.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    rows = nnrun(f"{command}{server.url}/fashion").json["data"]["rows"]
    assert rows == {"train": 55_000, "validation": 5000, "test": 10_000}
    Path("here/t10k-labels-idx1-ubyte.gz").write_bytes(b"")
    assert "damaged" in nnrun(f"{command}{server.url}/fashion", status=2).err
