import os
import subprocess

import kubernetes_validate
import pytest
import yaml

from tests.deploy.rendering import (
    KUBERNETES,
    ROOT,
    TARGETS,
    WORKLOADS,
    containers_of,
    needs,
    of_kind,
    rendered,
    template_of,
)

pytestmark = needs("kustomize")
OLDEST_KUBERNETES = "1.30"


def test_every_resource_meets_its_schema():
    distinct = {str(resource): resource for target in TARGETS for resource in rendered(target).values()}
    built_in = [resource for resource in distinct.values() if "coreos.com" not in resource["apiVersion"]]
    assert len(built_in) > 10
    for resource in built_in:
        kubernetes_validate.validate(resource, OLDEST_KUBERNETES, strict=True)


@pytest.mark.parametrize("target", TARGETS)
def test_every_pod_is_restricted_and_bounded_and_no_secret_is_shipped(target):
    assert not of_kind(target, "Secret")
    for template in map(template_of, of_kind(target, *WORKLOADS)):
        assert template["spec"]["securityContext"]["runAsNonRoot"]
        assert template["spec"]["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        assert not template["spec"]["automountServiceAccountToken"]
        # What the NetworkPolicy selects.
        assert template["metadata"]["labels"]["app.kubernetes.io/name"] == "recsvc"
        for container in containers_of(template):
            assert container["resources"]["limits"]["memory"]
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }


@pytest.mark.parametrize("target", TARGETS)
def test_every_service_selects_one_workload_on_a_port_that_it_has(target):
    templates = [template_of(workload) for workload in of_kind(target, *WORKLOADS)]
    for service in of_kind(target, "Service"):
        [template] = [
            one for one in templates if service["spec"]["selector"].items() <= one["metadata"]["labels"].items()
        ]
        opened = {port["containerPort"] for port in template["spec"]["containers"][0]["ports"]}
        assert {port["port"] for port in service["spec"]["ports"]} <= opened


def test_all_components_for_a_writer_combine(tmp_path):
    components = [folder for folder in KUBERNETES.glob("components/*") if folder.name != "import-job"]
    kustomization = {
        "resources": [os.path.relpath(KUBERNETES / "base", tmp_path)],
        "components": [os.path.relpath(folder, tmp_path) for folder in components],
    }
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    assert len(of_kind(tmp_path, *WORKLOADS)) == 5


@needs("promtool")
def test_each_alert_fires_on_its_fault_and_none_on_a_sound_server(tmp_path):
    sound = {
        'recsvc_journal_age_seconds{half="users"}': "900+0x60",
        "recsvc_rebuild_failed": "0+0x60",
        'recsvc_index_recall{half="documents"}': "0.95+0x60",
        'recsvc_index_recall{half="users"}': "0.9+0x60",
        'recsvc_calls_total{code="OK"}': "0+1000x60",
        'recsvc_calls_total{code="NOT_FOUND"}': "0+500x60",
        'recsvc_calls_total{code="INTERNAL"}': "0+0x60",
        'recsvc_replication_lag_seconds{role="replica"}': "1+0x60",
        'up{job="recsvc"}': "1+0x60",
    }
    faults = {
        None: {},
        "RecsvcIndexStale": {'recsvc_journal_age_seconds{half="users"}': "3000+60x60"},
        "RecsvcRebuildFailing": {"recsvc_rebuild_failed": "1+0x60"},
        "RecsvcRecallLow": {'recsvc_index_recall{half="documents"}': "0.9+0x60"},
        "RecsvcErrors": {'recsvc_calls_total{code="INTERNAL"}': "0+50x60"},
        "RecsvcReplicationLagging": {'recsvc_replication_lag_seconds{role="replica"}': "0+60x60"},
        "RecsvcDown": {'up{job="recsvc"}': "0+0x60"},
    }
    cases = [
        {
            "interval": "1m",
            "input_series": [{"series": series, "values": values} for series, values in (sound | fault).items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "50m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
                }
            ],
        }
        for alert, fault in faults.items()
    ]
    rules = rendered("overlays/alerts")["PrometheusRule", "recsvc"]["spec"]
    assert {rule["alert"] for rule in rules["groups"][0]["rules"]} == faults.keys() - {None}
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": cases}))
    subprocess.run(["promtool", "test", "rules", "cases.yaml"], cwd=tmp_path, check=True)


@needs("docker-compose")
def test_the_compose_file_is_valid_and_needs_a_token():
    command = ["docker-compose", "--file", ROOT / "deploy" / "compose.yaml", "config"]
    environment = {"PATH": os.environ["PATH"]}
    assert "RECSVC_TOKEN" in subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    service = yaml.safe_load(subprocess.check_output(command, env=environment | {"RECSVC_TOKEN": "t"}))["services"]
    assert [port["host_ip"] for port in service["recsvc"]["ports"]] == ["127.0.0.1"]
