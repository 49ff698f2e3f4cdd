"""A service that the gate starts, in the running workflow."""

import pytest

from install.packages import build_wheel
from support import Project
from workflow.shop import GREEN, RED, regress, to_main

SERVER = """
import importlib, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        topic = self.rfile.read(int(self.headers["content-length"])).decode()
        self.send_response(200 if self.headers["x-key"] == "a-key-of-the-shop" else 401)
        self.end_headers()
        self.wfile.write(importlib.import_module("agent").answer(topic).encode())

def main():
    sys.path.insert(0, "")
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
PACKAGE = '[project]\nname = "shop_server"\nversion = "1"\nscripts.serve = "shop_server:main"\n'
KEYS = """adapter: http
start: [serve, "agent:answer"]
url: "http://127.0.0.1:{port}/chat"
headers: {X-Key: "${SHOP_KEY}"}"""


@pytest.mark.exhaustive
def test_a_server_from_the_requirements_is_started_and_sent_its_secret(
    runner, shop, index, tmp_path
):
    package = Project(tmp_path / "server")
    package.write("pyproject.toml", PACKAGE)
    package.write("shop_server/__init__.py", SERVER)
    build_wheel(package.root, index)
    shop.write("requirements.txt", "shop-words==1\nshop-server==1\n")
    shop.edit("gatewright.yaml", "adapter: python\nentrypoint: agent:answer", KEYS)
    shop("compile")
    to_main(shop)
    shop.write("agent.py", shop.read("agent.py") + "# An innocent edit.\n")
    shop.commit()

    secrets = {"SHOP_KEY": "a-key-of-the-shop"}
    runner.run(shop, secrets=secrets).expect(GREEN)
    regress(shop)
    shop.commit()
    run = runner.run(shop, secrets=secrets)
    run.expect(RED)
    assert "14 days" in run.summary("verdict")
