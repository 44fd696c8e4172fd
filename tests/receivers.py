"""Servers on loopback: places that alerts can be sent to, and a folder of files."""

import contextlib
import functools
import json
import subprocess
import sys
import threading
import time
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import requests
from aiosmtpd.controller import Controller
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.conftest import required
from tests.footage import wait_until
from tests.sources.test_rtsp import is_listening


class Server(ThreadingHTTPServer):
    def handle_error(self, request, address):
        """A client may hang up, and a traceback for that would land in a test's stderr."""
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, address)


class Hook(Server):
    """Keeps each POST that it accepts. It answers while `is_open`, with `statuses` first."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"
        self.posts, self.requests, self.statuses = [], [], []
        self.is_open = threading.Event()
        self.is_open.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.is_open.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers, body))
        self.server.is_open.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200 and body.startswith(b"{"):
            self.server.posts.append(json.loads(body))
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Telegram(Server):
    """The Bot API's `sendMessage` and `sendPhoto`. Past `limit` messages it asks for a pause."""

    TOKEN = "123456789:hunter2hunter2"

    def __init__(self, limit=2, pause=3):
        super().__init__(("127.0.0.1", 0), _Bot)
        self.url = f"http://127.0.0.1:{self.server_port}/bot"
        self.limit, self.pause, self.chats = limit, pause, {"42"}
        self.messages, self.refusals, self.impatient = [], 0, 0
        self.paused_until, self.count = 0.0, 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Bot(BaseHTTPRequestHandler):
    def do_POST(self):
        bot, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.lower().endswith("/sendphoto"):
            form = message_from_bytes(
                f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body
            )
            fields = {
                part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
                for part in form.get_payload()
            }
            chat, text = fields["chat_id"].decode(), fields.get("caption", b"").decode()
        else:
            fields = json.loads(body)
            chat, text = str(fields["chat_id"]), fields["text"]
        now = time.monotonic()
        if chat not in bot.chats:
            return self.answer(400, "Bad Request: chat not found")
        if "photo" in fields and len(text) > 1024:
            return self.answer(400, "Bad Request: message caption is too long")
        bot.impatient += now < bot.paused_until
        if bot.count == bot.limit:
            bot.count, bot.paused_until = 0, now + bot.pause
        if now < bot.paused_until:
            bot.refusals += 1
            return self.answer(
                429, f"Too Many Requests: retry after {bot.pause}", retry_after=bot.pause
            )
        bot.count += 1
        bot.messages.append((text, fields.get("photo")))
        return self.answer(200)

    def answer(self, status, description="", **parameters):
        reply = {"ok": status == 200, "error_code": status, "description": description}
        body = json.dumps(reply | {"parameters": parameters}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def ntfy(port, *flags):
    """A real ntfy server. Give a function that lists a topic's messages."""
    url = f"http://127.0.0.1:{port}"
    command = [required("ntfy"), "serve", f"--listen-http=127.0.0.1:{port}", f"--base-url={url}"]

    def messages(topic):
        lines = requests.get(f"{url}/{topic}/json?poll=1").text.splitlines()
        return [one for one in map(json.loads, lines) if "message" in one]

    with subprocess.Popen([*command, *flags], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield messages
        finally:
            server.kill()


@contextlib.contextmanager
def mailbox(port, **options):
    """An SMTP server. Give the list of its mails."""
    mails = []

    class Keeper:
        async def handle_DATA(self, _server, _session, envelope):
            mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    (
        server := Controller(Keeper(), "127.0.0.1", port, server_hostname="localhost", **options)
    ).start()
    try:
        yield mails
    finally:
        server.stop()


@contextlib.contextmanager
def served(folder):
    """Give the URL of a folder's files."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def mosquitto(port, folder, *, anonymous=True, remembers=False):
    """One that `remembers` keeps what its subscribers have yet to get from one run to the next."""
    settings = f"listener {port} 127.0.0.1\nallow_anonymous {str(anonymous).lower()}\n"
    settings += (
        f"persistence true\npersistence_location {folder}/\nuser root\nmax_queued_messages 0\n"
        * remembers
    )
    (folder / "mosquitto.conf").write_text(settings)
    command = [required("mosquitto"), "-c", folder / "mosquitto.conf"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as broker:
        try:
            wait_until(lambda: is_listening(port))
            yield
        finally:
            broker.terminate()


@contextlib.contextmanager
def subscribed(port):
    """Give a client whose `heard` holds the payloads of each topic."""
    client, is_ready = Client(CallbackAPIVersion.VERSION2), threading.Event()
    client.heard = {}
    client.on_message = lambda _, __, one: client.heard.setdefault(one.topic, []).append(
        one.payload
    )
    client.on_subscribe = lambda *_: is_ready.set()
    client.connect("127.0.0.1", port)
    client.subscribe("#")
    client.loop_start()
    assert is_ready.wait(30)
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
