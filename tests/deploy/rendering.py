"""The manifests as Kustomize renders them."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
KUBERNETES = ROOT / "deploy" / "kubernetes"
TARGETS = ["base", *sorted(f"overlays/{folder.name}" for folder in KUBERNETES.glob("overlays/*"))]
WORKLOADS = ("StatefulSet", "Deployment", "Job", "CronJob")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not on PATH: {', '.join(missing)}")


@cache
def rendered(target):
    """By kind and name."""
    text = subprocess.run(["kustomize", "build", KUBERNETES / target], check=True, stdout=subprocess.PIPE).stdout
    return {(resource["kind"], resource["metadata"]["name"]): resource for resource in yaml.safe_load_all(text)}


def of_kind(target, *kinds):
    return [resource for (kind, _), resource in rendered(target).items() if kind in kinds]


def template_of(workload):
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]


def containers_of(template):
    return [*template["spec"].get("initContainers", ()), *template["spec"]["containers"]]
