"""The build waits for the server that renders its equations."""

import runpy
import sys

import pytest
from sphinxcontrib.katex import KaTeXServer

from tools.web.pages import SITE

SLOW_TO_LISTEN = """
import socket, sys, time
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1])
time.sleep(0.3)
server.listen()
server.accept()[0].sendall(b"ready")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="the extension uses a port there")
def test_a_socket_that_exists_before_its_server_listens(tmp_path_factory, monkeypatch):
    def command(socket):
        return [sys.executable, "-c", SLOW_TO_LISTEN, socket]

    monkeypatch.setattr(KaTeXServer, "build_command", command)
    monkeypatch.setattr(KaTeXServer, "start_server_process", KaTeXServer.start_server_process)
    runpy.run_path(SITE / "conf.py")
    server, connection = KaTeXServer.start_server_process(tmp_path_factory.mktemp("k"), 5)
    with server, connection:
        assert connection.recv(5) == b"ready"
