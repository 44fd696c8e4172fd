"""Alerts to people: through a real ntfy, an SMTP server, and a stand-in for Telegram."""

import re
import subprocess

import pytest
import requests

from tests.alerts.test_notify import notice, notifying
from tests.commands import assert_refused, using
from tests.conftest import required
from tests.footage import feed, wait_until
from tests.receivers import Hook, Telegram, mailbox, ntfy
from tests.sources.test_rtsp import free_port
from tide_edge import AlertEvent, Session
from tide_edge.alerts.delivery import DeliveryError
from tide_edge.alerts.destinations import destination_at, private
from tide_edge.alerts.digest import digest
from tide_edge.archive.blobs import pixels_of

pytestmark = pytest.mark.usefixtures("alarms")

TELEGRAM = f"tgram://{Telegram.TOKEN}/42"


@pytest.fixture
def run(cli, video):
    """Watch the first alert and its end, and return stderr."""

    def call(url, *flags):
        words = ["--alert", "a cat", "--notify", url, "--end", 5, *flags]
        code, _, err = cli("run", video, *using(), *words)
        assert code == 0, err
        return err

    return call


@pytest.fixture
def telegram(monkeypatch):
    with Telegram() as bot:
        monkeypatch.setattr("apprise.plugins.telegram.NotifyTelegram.notify_url", bot.url)
        yield bot


def cause_of(url):
    with pytest.raises(DeliveryError) as raised:
        destination_at(url).send([notice()])
    assert "hunter2" not in str(raised.value)
    return str(raised.value)


def test_ntfy_gets_the_picture_and_the_sentence_but_no_end(run, tmp_path):
    with ntfy(port := free_port(), f"--attachment-cache-dir={tmp_path}/files") as messages:
        run(f"ntfy://127.0.0.1:{port}/home")
        (message,) = messages("home")
        picture = requests.get(message["attachment"]["url"]).content
    assert (message["title"], pixels_of(picture).shape) == ("noise: a cat", (96, 128, 3))
    assert re.fullmatch(r".+ Seen at 0:02\.", message["message"])


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        (None, "attachments not allowed"),
        ("--attachment-file-size-limit=100", "attachment too large"),
    ],
)
def test_an_ntfy_that_takes_no_picture_gets_the_text(run, tmp_path, limit, cause):
    flags = [f"--attachment-cache-dir={tmp_path}/files", limit] if limit else []
    with ntfy(port := free_port(), *flags) as messages:
        err = run(f"ntfy://127.0.0.1:{port}/home", "--end", 9, "--cooldown", 0)
        assert [one["message"][-13:] for one in messages("home")] == [
            "Seen at 0:02.",
            "Seen at 0:06.",
        ]
    assert err.count("without their pictures") == 1 and cause in err


def test_a_backlog_goes_as_one_digest_that_says_it_is_late(smol, tmp_path, monkeypatch):
    monkeypatch.setattr("tide_edge.alerts.courier.LATE", 0)
    session, port = Session(smol, alerts=["a cat"]), free_port()
    with notifying(session, f"ntfy://127.0.0.1:{port}/home") as (notifier, _):
        feed(session, range(48))
        wait_until(lambda: notifier.outbox.released == 23)
        with ntfy(port, f"--attachment-cache-dir={tmp_path}/files") as messages:
            notifier.close(60)
            (message,) = messages("home")
            sheet = pixels_of(requests.get(message["attachment"]["url"]).content)
    assert (message["title"], sheet.shape) == ("door: 12 notices", (3 * 96, 3 * 128, 3))
    assert re.match(
        r"From 0:02 to 0:46: a cat \(12\)\. This comes \d+ s late\.\n", message["message"]
    )


def test_any_digest_fits_a_caption():
    events = [AlertEvent(1e9 + n, f"{n} {'long ' * 30}", 0.9) for n in range(5000)]
    notices = [notice().but(event=one, stream="s" * 64, delay=1e8, is_late=True) for one in events]
    message = digest([one.but(jpeg=None) for one in notices])
    assert len(message.title) + len(message.body) < 1000


def test_telegram_is_given_the_pause_that_it_asks_for_and_loses_nothing(smol, telegram):
    session = Session(smol, alerts=["a <cat>"])
    with notifying(session, TELEGRAM) as (_, warnings):
        for first in (0, 4):
            feed(session, range(first, first + 4))
            wait_until(lambda: len(telegram.messages) > first // 4)  # noqa: B023
        feed(session, range(8, 12))
        wait_until(lambda: telegram.refusals)
        feed(session, range(12, 32))
    texts = [text for text, photo in telegram.messages if photo]
    counts = [int(found[1]) if (found := re.search(r"(\d+) notices", one)) else 1 for one in texts]
    assert sum(counts) == 8 > len(texts) and "a &lt;cat&gt;" in texts[0]
    assert telegram.impatient == 0
    assert "status 429 (Too Many Requests: retry after 3)" in warnings[0]


def test_what_a_service_refuses_waits_until_that_is_put_right(smol, telegram):
    telegram.chats = set()
    with notifying(session := Session(smol, alerts=["a cat"]), TELEGRAM) as (_, warnings):
        feed(session, range(3))
        assert "status 400 (Bad Request: chat not found)" in wait_until(lambda: warnings)[0]
        telegram.chats = {"42"}
    assert len(telegram.messages) == 1


def test_mail_gets_the_picture_or_else_the_text(run):
    for limit, pictures in ((10**6, 1), (1500, 0)):
        with mailbox(port := free_port(), data_size_limit=limit) as mails:
            err = run(f"mailto://127.0.0.1:{port}?from=door@example.org&to=me@example.org")
        (mail,) = mails
        assert (mail["Subject"], len(list(mail.iter_attachments()))) == ("noise: a cat", pictures)
        assert ("the mail server answered 552" in err) == (not pictures)


def test_each_failure_names_its_cause(tmp_path, telegram):
    port = free_port()
    mail = f"mailto://me:hunter2@127.0.0.1:{port}?from=a@example.org&to=b@example.org"
    for url in (mail, *(f"{one}://127.0.0.1:{port}/hunter2" for one in ("ntfy", "gotify", "http"))):
        assert cause_of(url) == "it cannot be reached (Connection refused)"
    with mailbox(port, auth_require_tls=False):
        assert "answered 535 (5.7.8 Authentication credentials invalid)" in cause_of(mail)
        assert "STARTTLS" in cause_of(mail.replace("mailto", "mailtos"))
    with ntfy(port, f"--auth-file={tmp_path}/users", "--auth-default-access=deny-all"):
        assert cause_of(f"ntfy://127.0.0.1:{port}/hunter2").endswith("403 (forbidden)")
        assert cause_of(f"ntfy://me:hunter2@127.0.0.1:{port}/a").endswith("401 (unauthorized)")
        assert "TLS failed" in cause_of(f"ntfys://127.0.0.1:{port}/hunter2")
    with Hook() as hook:
        hook.is_open.clear()
        assert cause_of(f"ntfy://127.0.0.1:{hook.server_port}/a?rto=0.2") == "it does not answer"


@pytest.mark.parametrize(
    "url",
    [
        "ntfy://my-topic",
        "NTFYS://my-front-door-camera-alerts",
        "ntfy://smith_family_home_security_camera",
        "ntfy://aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
        "ntfy://door-k3j9x2",
        "ntfys://ntfy.sh/my-topic",
        "ntfy://k3j9x2q8w7z5v4b6n1m0?to=my-topic",
        "ntfy://k3j9x2q8w7z5v4b6n1m0/my-topic?mode=cloud",
        "https://ntfy.sh/my-topic",
        "mqtt://test.mosquitto.org/home",
    ],
)
def test_a_public_topic_that_is_easy_to_guess_is_refused_for_a_random_one(
    cli, video, tmp_path, url
):
    (tmp_path / "a.toml").write_text(f'[streams.a]\nsource = "{video}"\nnotify = "{url}"')
    offers = set()
    for words in (
        ["run", video, "--notify", url],
        ["serve", "--notify", url],
        ["serve", "--config", tmp_path / "a.toml"],
    ):
        assert_refused(result := cli(*words, "--model", "missing.gguf"), "anyone ")
        offers.add(private(result[2].split()[-1]))
    assert len(offers) == 3


def test_a_random_topic_or_ones_own_server_is_taken(cli):
    code, out, err = cli("topic")
    assert code == 0 and private(out.strip()).partition("://")[2] in err
    for url in ("ntfy://Zk8qW2xNv7LpR4tY", "ntfys://ntfy.example.org/home", "ntfy://127.0.0.1/a"):
        assert private(url) == url


def test_an_account_may_use_a_plain_topic_only_if_strangers_cannot_read_it(tmp_path, monkeypatch):
    users, port = f"--auth-file={tmp_path}/users", free_port()
    monkeypatch.setattr("tide_edge.alerts.topics.PUBLIC_HOST", "127.0.0.1")
    monkeypatch.setattr(
        "apprise.plugins.ntfy.NotifyNtfy.cloud_notify_url", f"http://127.0.0.1:{port}"
    )
    with ntfy(port, users) as messages:
        for words in (
            ["user", users, "add", "me"],
            ["access", users, "me", "mine", "rw"],
            ["access", users, "everyone", "mine", "none"],
        ):
            subprocess.run([required("ntfy"), *words], env={"NTFY_PASSWORD": "hunter2"}, check=True)
        url = f"ntfy://me:hunter2@127.0.0.1:{port}"
        assert "has not reserved it" in cause_of(private(f"{url}/open"))
        assert messages("open") == []
        destination_at(private(f"{url}/mine")).send([notice().but(jpeg=None)])
