"""Cameras behind TLS. `scripts/test-versions` runs these with other releases of PyAV."""

import contextlib
import datetime
import functools
import hashlib
import ipaddress
import re
import ssl
import threading
from dataclasses import dataclass
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, padding, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from tests.commands import assert_refused, only, using
from tests.footage import named, noise, wait_until, write_media
from tests.receivers import Server
from tests.runtime.test_live import watching
from tests.server.conftest import jpeg
from tests.sources.test_rtsp import camera_at, free_port, opened
from tide_edge import Camera, InputError, Session, Source
from tide_edge.sources.frames import Frame


@dataclass
class Certificate:
    """One that signs itself. Only one that `fits` has its address where TLS looks for it."""

    file: Path
    pin: str

    @classmethod
    def made(cls, file, *, fits=False, days_left=30):
        key, now = (
            ec.generate_private_key(ec.SECP256R1()),
            datetime.datetime.now(datetime.timezone.utc),
        )
        name = x509.Name.from_rfc4514_string(f"CN=127.0.0.1,O={file.stem}")
        first, last = (now + datetime.timedelta(days) for days in (-99, days_left))
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, first, last)
        if fits:
            names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
            builder = builder.add_extension(names, critical=False)
        signed, pem = builder.sign(key, hashes.SHA256()), serialization.Encoding.PEM
        private = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        file.write_bytes(signed.public_bytes(pem) + private)
        return cls(
            file, hashlib.sha256(signed.public_bytes(serialization.Encoding.DER)).hexdigest()
        )


class _Files(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if (target := self.path.partition("/to/")[2]) == "":
            return super().do_GET()
        self.send_response(302)
        self.send_header("Location", target)
        return self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def secured(folder, certificate):
    """Serve a folder. /to/URL redirects."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.file)
    with Server(("127.0.0.1", 0), functools.partial(_Files, directory=folder)) as server:
        server.socket, server.context = (
            context.wrap_socket(server.socket, server_side=True),
            context,
        )
        server.url, server.requests = f"https://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def files(tmp_path):
    (folder := tmp_path / "files").mkdir()
    data = write_media(
        folder / "a.ts", map(noise, range(50)), codec="mpeg2video", fps=25
    ).read_bytes()
    (folder / "key").write_bytes(key := bytes(range(16)))
    padder, cipher = padding.PKCS7(128).padder(), Cipher(algorithms.AES(key), modes.CBC(bytes(16)))
    (folder / "b.ts").write_bytes(
        cipher.encryptor().update(padder.update(data) + padder.finalize())
    )
    playlist(folder / "a.m3u8", "a.ts")
    playlist(folder / "b.m3u8", "b.ts", '#EXT-X-KEY:METHOD=AES-128,URI="key"')
    (folder / "a.jpg").write_bytes(jpeg(0))
    return folder


def playlist(path, entry, *tags):
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:2", *tags, "#EXTINF:2,", entry, "#EXT-X-ENDLIST", ""]
    path.write_text("\n".join(lines))


def frames_in(url):
    with contextlib.closing(Source(url)) as source:
        return sum(isinstance(item, Frame) for item in source.read(1, 0, 2))


@pytest.mark.parametrize("days_left", [30, -30])
def test_a_cameras_own_certificate_is_refused_until_the_errors_advice_is_taken(
    cli, records, files, tmp_path, days_left
):
    own = Certificate.made(tmp_path / "own.pem", days_left=days_left)
    with secured(files, own) as camera:
        url = camera.url.replace("//", "//me:hunter2@") + "/a.ts"
        assert_refused(result := cli("run", url, *using()), "TLS certificate is not trusted (")
        assert re.search("self.signed", result[2]) and "hunter2" not in result[2]
        assert camera.requests == []
        advice = re.search(r"add (\S+) to the end of its address", result[2])[1]
        assert advice == f"#sha256={own.pin}"
        assert only(records("run", url + advice, *using()), "unit")


@pytest.mark.parametrize("path", ["a.ts", "a.m3u8", "b.m3u8", "deep/to//a.m3u8"])
def test_an_authority_or_a_fingerprint_is_enough(files, tmp_path, monkeypatch, path):
    own = Certificate.made(tmp_path / "own.pem", fits=True)
    with secured(files, own) as camera:
        with pytest.raises(InputError, match="not trusted"):
            frames_in(url := f"{camera.url}/{path}")
        assert frames_in(f"{url}#SHA256={bytes.fromhex(own.pin).hex(':').upper()}") == 2
        monkeypatch.setenv("SSL_CERT_FILE", str(own.file))
        assert frames_in(url) == 2
        with pytest.raises(InputError, match="Hostname mismatch"):
            frames_in(url.replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize("is_pinned", [True, False])
def test_no_playlist_or_redirect_leads_to_an_unknown_certificate(
    files, tmp_path, monkeypatch, is_pinned
):
    own, other = (Certificate.made(tmp_path / f"{name}.pem", fits=True) for name in "ab")
    monkeypatch.setenv("SSL_CERT_FILE", str(own.file))
    with secured(files, own) as camera, secured(files, other) as stranger:
        playlist(files / "c.m3u8", f"{stranger.url}/a.ts")
        pin = f"#sha256={own.pin}" * is_pinned
        with pytest.raises(InputError, match=r"a part of .* not trusted"):
            frames_in(f"{camera.url}/c.m3u8{pin}")
        with pytest.raises(InputError, match="certificate"):
            frames_in(f"{camera.url}/to/{stranger.url}/a.ts{pin}")
    assert stranger.requests == []


def test_a_certificate_that_changes_gets_no_request_and_is_named(smol, files, tmp_path):
    own, other = (Certificate.made(tmp_path / f"{name}.pem") for name in "ab")
    with secured(files, own) as camera:
        source = Camera(f"{camera.url}/a.jpg#sha256={own.pin}")
        with watching(Session(smol), source) as events:
            wait_until(lambda: named(events, "unit"))
            camera.context.load_cert_chain(other.file)
            wait_until(lambda: f"change that to #sha256={other.pin}" in str(events))
            camera.requests.clear()
            with pytest.raises(InputError, match="is not the one that #sha256= names"):
                frames_in(f"{camera.url}/a.ts#sha256={own.pin}")
            assert camera.requests == []


def test_a_live_playlist(tmp_path):
    own, plain, secure = Certificate.made(tmp_path / "own.pem"), free_port(), free_port()
    settings = {"hls": True, "hlsEncryption": True, "hlsAddress": f"127.0.0.1:{secure}"}
    settings |= dict.fromkeys(["hlsServerKey", "hlsServerCert"], str(own.file))
    url = f"https://keeper:s3cret@127.0.0.1:{secure}/door/index.m3u8#sha256={own.pin}"
    with camera_at(f"rtsp://keeper:s3cret@127.0.0.1:{plain}/door", plain, tmp_path, **settings):
        with contextlib.closing(wait_until(lambda: opened(url))) as source:
            times = [item.time for item in source.read(1, 0, 6)]
        assert source.is_live and times == pytest.approx(range(6), abs=0.2)


def test_rtmps(tmp_path):
    own, plain, secure = Certificate.made(tmp_path / "own.pem"), free_port(), free_port()
    settings = {"rtmp": True, "rtmpEncryption": "strict", "rtmpsAddress": f"127.0.0.1:{secure}"}
    settings |= dict.fromkeys(["rtmpServerKey", "rtmpServerCert"], str(own.file))
    url = f"rtmps://127.0.0.1:{secure}/door?user=keeper&pass=s3cret"
    with camera_at(f"rtsp://keeper:s3cret@127.0.0.1:{plain}/door", plain, tmp_path, **settings):
        wait_until(lambda: opened(f"{url}#sha256={own.pin}")).close()
        with pytest.raises(InputError, match="not trusted"):
            Source(url)


def test_rtsps(tmp_path):
    own, plain, secure = Certificate.made(tmp_path / "own.pem"), free_port(), free_port()
    settings = {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{secure}"}
    settings |= dict.fromkeys(["rtspServerKey", "rtspServerCert"], str(own.file))
    url = f"rtsps://keeper:s3cret@127.0.0.1:{secure}/door"
    with camera_at(f"rtsp://keeper:s3cret@127.0.0.1:{plain}/door", plain, tmp_path, **settings):
        wait_until(lambda: opened(f"{url}#sha256={own.pin}")).close()
        assert frames_in(f"{url}#sha256={own.pin}") == 2
        with pytest.raises(InputError, match=f"not trusted .* add #sha256={own.pin}"):
            Source(url)
        with pytest.raises(InputError, match="is not the one"):
            Source(f"{url}#sha256={'0' * 64}")
    with pytest.raises(InputError, match="Connection refused"):
        Source(f"{url}#sha256={own.pin}")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://127.0.0.1/a#sha256=abc", "64 hex"),
        (f"rtsp://127.0.0.1/a#sha256={'0' * 64}", "begins with"),
    ],
)
def test_a_fingerprint_that_cannot_be_checked_is_refused(url, cause):
    with pytest.raises(InputError, match=cause):
        Source(url)
