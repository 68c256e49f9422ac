"""Every container's command, environment and probes, as a user other than root on a read-only root."""

import json
import re

import numpy as np
import pytest

import recsvc
from tests.deploy.pods import Cluster
from tests.deploy.rendering import needs, rendered
from tests.serving import eventually

pytestmark = [needs("kustomize", "bwrap"), pytest.mark.timeout(600)]


def test_a_job_publishes_a_replica_serves_and_a_writer_with_a_blank_volume_takes_over(tmp_path):
    with Cluster(tmp_path) as cluster:
        vectors = np.random.default_rng(0).standard_normal((1500, 8)).tolist()
        lines = (json.dumps({"id": f"item{number}", "vector": vector}) for number, vector in enumerate(vectors))
        (cluster.volume("recsvc-input") / "documents.jsonl").write_text("\n".join(lines))
        (cluster.volume("recsvc-input") / "purchases.csv").write_text(
            "user_id,item_id\nann,item1\nbob,item1\nbob,item2\n"
        )
        scheduler = cluster.start("overlays/dask", "Deployment", "recsvc-dask-scheduler")
        dask_worker = cluster.start("overlays/dask", "Deployment", "recsvc-dask-worker")
        replica = cluster.start("overlays/replicas-only", "Deployment", "recsvc-replicas")
        eventually(lambda: replica.passes("livenessProbe"))
        assert not replica.passes("startupProbe")

        assert cluster.start("overlays/replicas-only", "Job", "recsvc-import").main.wait() == 0
        writer = cluster.start("overlays/replicas", "StatefulSet", "recsvc")
        reader = cluster.enter_context(recsvc.connect(replica.wait_until_ready().address("grpc"), "r-token"))
        assert reader.recommend("ann", k=1).ids == ["item2"]
        assert writer.run(writer.container, ["touch", "/anywhere"]).wait() != 0

        stranger = cluster.enter_context(recsvc.connect(writer.wait_until_ready().address("grpc")))
        with pytest.raises(recsvc.Unauthenticated):
            stranger.similar(vectors[3])
        admin = cluster.enter_context(recsvc.connect(writer.address("grpc"), "a-token"))
        admin.delete_documents(["item3"])
        eventually(lambda: not reader.get_documents(["item3"]))

        assert cluster.start("overlays/nightly-reindex", "CronJob", "recsvc-reindex").main.wait() == 0
        assert admin.status().documents.generation == 2

        scheduler.wait_until_ready()
        dask_worker.wait_until_ready()
        on_dask = ["recsvc", "reindex", "--only=documents", "--full", "--scheduler=tcp://recsvc-dask:8786"]
        assert writer.run(writer.container, on_dask).wait() == 0
        assert admin.status().documents.generation == 3

        rules = rendered("overlays/alerts")["PrometheusRule", "recsvc"]["spec"]["groups"][0]["rules"]
        watched = {name for rule in rules for name in re.findall(r"recsvc_\w+", rule["expr"])}
        assert watched <= set(re.findall(r"^recsvc_\w+", writer.get("metrics", "/metrics"), re.M))
        alone = cluster.start("base", "StatefulSet", "recsvc")
        assert [pod.terminate() for pod in (writer, replica)] == [0, 0]
        assert alone.wait_until_ready().terminate() == 0
