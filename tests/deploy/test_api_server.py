"""The manifests on a real kube-apiserver, with etcd, on loopback. There are no nodes, so no pod starts."""

import json
import secrets
import subprocess
from contextlib import ExitStack

import pytest

from tests.deploy.rendering import KUBERNETES, TARGETS, WORKLOADS, needs, of_kind, template_of
from tests.programs import free_ports, running
from tests.serving import eventually

pytestmark = needs("etcd", "kube-apiserver", "kubectl", "kustomize", "openssl")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},tester,tester,system:masters\n")
    (folder / "config").touch()
    subprocess.run(["openssl", "genrsa", "-out", "key.pem", "2048"], cwd=folder, check=True)
    port, *etcd_ports = free_ports(3)
    clients, peers = (f"http://127.0.0.1:{number}" for number in etcd_ports)
    etcd = ["etcd", f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}", "--unsafe-no-fsync"]
    etcd += [
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    server = ["kube-apiserver", f"--etcd-servers={clients}", f"--secure-port={port}", "--cert-dir=certs"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += ["--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24"]
    server += ["--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem"]
    server += ["--service-account-issuer=tests"]

    def call(*arguments, resource=None):
        command = ["kubectl", "--kubeconfig=config", "--cache-dir=cache", f"--server=https://127.0.0.1:{port}"]
        command += [f"--token={token}", "--certificate-authority=certs/apiserver.crt", "--warnings-as-errors"]
        return subprocess.run(
            [*command, *arguments], input=json.dumps(resource), cwd=folder, capture_output=True, text=True
        )

    with ExitStack() as stack:
        for command in etcd, server:
            stack.enter_context(running(command, cwd=folder, stderr=subprocess.DEVNULL))
        eventually(lambda: call("get", "--raw=/readyz").returncode == 0)
        for kind in "PodMonitor", "PrometheusRule":
            succeed(call("create", "--filename=-", resource=stand_in_definition(kind)))
        succeed(call("wait", "--for=condition=Established", "crd", "--all"))
        yield call


def succeed(result):
    assert result.returncode == 0, result.stderr


def stand_in_definition(kind):
    """In place of the Prometheus Operator's. It checks no fields."""
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.mark.parametrize("target", TARGETS)
def test_the_restricted_level_admits_it_and_its_pods(kubectl, target):
    namespace = target.replace("/", "-")
    levels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    described = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": levels}}
    succeed(kubectl("create", "--filename=-", resource=described))
    succeed(kubectl("create", "serviceaccount", "default", "-n", namespace))
    succeed(kubectl("apply", "--kustomize", KUBERNETES / target, "--validate=strict", "-n", namespace))

    # The level is enforced on pods alone, and no controller runs here to make them.
    for workload in of_kind(target, *WORKLOADS):
        spec = dict(template_of(workload)["spec"])
        claimed = [claim["metadata"]["name"] for claim in workload["spec"].get("volumeClaimTemplates", ())]
        claims = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claimed]
        spec["volumes"] = [*spec.get("volumes", ()), *claims]
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "pod-"}, "spec": spec}
        succeed(kubectl("create", "--filename=-", "-n", namespace, resource=pod))
        del spec["securityContext"]
        assert "violates PodSecurity" in kubectl("create", "--filename=-", "-n", namespace, resource=pod).stderr
