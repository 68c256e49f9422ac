"""Runs a pod's containers without a container engine, under bubblewrap.

Each gets its manifest's command, environment, user and mounts, the Dockerfile's defaults, and a read-only root. This
Python stands in for the image's. The one change is that a pod listens on a loopback address of its own, not 0.0.0.0.
"""

import json
import random
import re
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress

import grpc
import psutil

from tests.deploy.rendering import ROOT, of_kind, rendered, template_of
from tests.serving import eventually, health

_DOCKERFILE = re.findall(r"^([A-Z]+) (.*)", (ROOT / "deploy" / "Dockerfile").read_text().rpartition("FROM")[2], re.M)
IMAGE = dict(_DOCKERFILE)
IMAGE_ENVIRONMENT = dict(value.split("=", 1) for word, value in _DOCKERFILE if word == "ENV")
# Where the Secret sends publications.
BUCKET = "/bucket"


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.secrets = {
            "recsvc-tokens": {"read": "r-token", "write": "w-token", "admin": "a-token"},
            "recsvc-object-store": {"STORE_URL": f"{BUCKET}/shop"},
        }
        self._hosts = folder / "hosts"
        self._hosts.write_text("127.0.0.1 localhost\n")
        for name in "recsvc", "dask":
            program = self.volume("bin") / name
            program.write_text(f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m {name} "$@"\n')
            program.chmod(0o755)

    def volume(self, name):
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def start(self, target, kind, name):
        """Runs the init containers to their end, then starts the main one."""
        template = template_of(rendered(target)[kind, name])
        pod = Pod(self, target, template)
        for service in of_kind(target, "Service"):
            if service["spec"]["selector"].items() <= template["metadata"]["labels"].items():
                others = [
                    line
                    for line in self._hosts.read_text().splitlines()
                    if line.split()[1] != service["metadata"]["name"]
                ]
                self._hosts.write_text("\n".join([*others, f"{pod.ip} {service['metadata']['name']}\n"]))
        for container in template["spec"].get("initContainers", ()):
            assert pod.run(container).wait() == 0, container["name"]
        pod.main = pod.run(pod.container)
        return pod

    def sandbox(self, user, mounts):
        command = ["bwrap", "--unshare-user", "--uid", str(user), "--gid", str(user), "--cap-drop", "ALL"]
        command += ["--die-with-parent", "--ro-bind", "/proc", "/proc", "--dev", "/dev"]
        for mount in mounts:
            command += mount
        for path in "/usr", "/bin", "/lib", "/lib64", "/etc", "/sys", sys.base_prefix, sys.prefix, ROOT:
            command += ["--ro-bind-try", path, path]
        command += ["--ro-bind", self.volume("bin"), IMAGE_ENVIRONMENT["PATH"].split(":")[0]]
        command += ["--ro-bind", self._hosts, "/etc/hosts", "--bind", self.volume("bucket"), BUCKET]
        if any(mount[-1] == "/tmp" for mount in mounts):
            # Shared only to save the time of compiling the kernels in every pod.
            command += ["--bind", self.volume("kernels"), IMAGE_ENVIRONMENT["NUMBA_CACHE_DIR"]]
        return [*command, "--dir", "/tmp", "--remount-ro", "/", "--chdir", IMAGE["WORKDIR"]]


class Pod:
    def __init__(self, cluster, target, template):
        self.ip = "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in range(3))
        [self.container] = template["spec"]["containers"]
        self.main = None
        self._cluster, self._target, self._spec = cluster, target, template["spec"]

    def run(self, container, command=None):
        """With `command`, like `kubectl exec`."""
        assert container["image"] == "recsvc"
        assert self._spec["securityContext"]["runAsUser"] == int(IMAGE["USER"]) != 0
        environment = self._environment(container)
        command = command or [*container.get("command", json.loads(IMAGE["ENTRYPOINT"])), *container["args"]]
        expanded = [re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], word) for word in command]
        mounts = [
            ["--ro-bind" if mount.get("readOnly") else "--bind", self._volume(mount["name"]), mount["mountPath"]]
            for mount in container.get("volumeMounts", ())
        ]
        settings = [word for item in environment.items() for word in ("--setenv", *item)]
        sandbox = self._cluster.sandbox(IMAGE["USER"], mounts)
        process = subprocess.Popen([*sandbox, "--clearenv", *settings, *expanded])
        self._cluster.callback(process.wait)
        self._cluster.callback(process.kill)
        return process

    def passes(self, probe):
        assert self.main.poll() is None, "the container has exited"
        settings = self.container[probe]
        with suppress(grpc.RpcError, OSError):
            if asked := settings.get("grpc"):
                return health(f"{self.ip}:{asked['port']}", asked["service"]) == "SERVING"
            return self.get(settings["httpGet"]["port"], settings["httpGet"]["path"]) is not None
        return False

    def wait_until_ready(self):
        for probe in "startupProbe", "readinessProbe", "livenessProbe":
            if probe in self.container:
                eventually(lambda probe=probe: self.passes(probe), 240)
        return self

    def address(self, port_name):
        return f"{self.ip}:{self._port(port_name)}"

    def get(self, port, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.ip}:{self._port(port)}{path}") as page:
            return page.read().decode()

    def terminate(self):
        """The exit status. The signal goes to the command, since bubblewrap passes on none."""
        [command] = psutil.Process(self.main.pid).children()
        command.terminate()
        return self.main.wait(self._spec.get("terminationGracePeriodSeconds", 30))

    def _port(self, port):
        return {named["name"]: named["containerPort"] for named in self.container.get("ports", ())}.get(port, port)

    def _volume(self, name):
        volume = next((volume for volume in self._spec["volumes"] if volume["name"] == name), {})
        return self._cluster.volume(volume.get("persistentVolumeClaim", {}).get("claimName", f"{self.ip}-{name}"))

    def _environment(self, container):
        values = dict(IMAGE_ENVIRONMENT)
        for source in container.get("envFrom", ()):
            if "secretRef" in source:
                values |= self._cluster.secrets[source["secretRef"]["name"]]
            else:
                values |= rendered(self._target)["ConfigMap", source["configMapRef"]["name"]]["data"]
        for variable in container.get("env", ()):
            if secret := variable["valueFrom"].get("secretKeyRef"):
                values[variable["name"]] = self._cluster.secrets[secret["name"]][secret["key"]]
            else:
                values[variable["name"]] = {"status.podIP": self.ip}[variable["valueFrom"]["fieldRef"]["fieldPath"]]
        return {name: value.replace("0.0.0.0", self.ip) for name, value in values.items()}
