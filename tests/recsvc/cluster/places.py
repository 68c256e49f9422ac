"""Places to publish to, which can be taken down for a while."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

import fsspec
import pytest

from tests.programs import free_ports, is_listening, running
from tests.serving import eventually


class FolderPlace(ExitStack):
    def __init__(self, folder):
        super().__init__()
        # Reached through a link, which one step can turn to where no folder can be.
        self._link, self._real = folder, folder.with_name("real")
        self._real.mkdir()
        self._link.symlink_to(self._real)
        self.url = str(folder / "shop")

    @contextmanager
    def down(self):
        self._point_at(os.devnull)
        yield
        self._point_at(self._real)

    def _point_at(self, target):
        draft = self._link.with_name("link")
        draft.symlink_to(target)
        draft.replace(self._link)


class S3Place(ExitStack):
    """SeaweedFS on loopback. Clients get explicit credentials, and look for no others."""

    url = "s3://bucket/shop"

    def __init__(self, folder):
        super().__init__()
        if not shutil.which("weed"):
            pytest.skip("SeaweedFS (weed) is not on PATH")
        folder.mkdir()
        self._folder = folder
        self._ports = free_ports(8)
        self._server = self.enter_context(ExitStack())

    def __enter__(self):
        key, secret = "recsvc", secrets.token_hex(16)
        identity = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports[0]}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }
        with ExitStack() as undo:
            undo.push(self)
            self.enter_context(patch.dict(os.environ, environment, clear=True))
            self._start()
            undo.pop_all()
        return self

    @contextmanager
    def down(self):
        self._server.close()
        yield
        self._start()

    def _start(self):
        names = (f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc"))
        command = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += [f"-{name}={port}" for name, port in zip(names, self._ports, strict=True)]
        command += ["-dir=.", "-s3.config=s3.json", "-s3.port.iceberg=0", "-volume.preStopSeconds=0"]
        command += ["-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        self._server.enter_context(running(command, cwd=self._folder, stderr=subprocess.DEVNULL))
        eventually(lambda: is_listening(self._ports[0]))
        eventually(self._takes_objects)

    def _takes_objects(self):
        s3 = fsspec.filesystem("s3", skip_instance_cache=True)
        with suppress(OSError):
            s3.makedirs("bucket", exist_ok=True)
            s3.pipe_file("bucket/probe", b"up")
            return True
        return False
