from pathlib import Path

import grpc
import pytest
import trustme
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from structlog.testing import capture_logs

import recsvc
from recsvc.server.addresses import Address, reserved
from recsvc.server.security import load_security
from recsvc.server.settings import ServerSettings
from recsvc.wire.methods import METHODS
from tests.command_line import refusal, run, run_json
from tests.serving import health, serve_in_process

TOKENS = {"read_token": "r-secret", "write_token": "w-secret", "admin_token": "a-secret"}
MUTUAL_TLS = "--tls-ca ca --client-cert client --client-key client-key"


@pytest.fixture
def pem(tmp_path):
    """Files of one authority, with a server and a client, and of a stranger with a client."""
    ours, stranger = trustme.CA(), trustme.CA()
    blobs = {"ca": ours.cert_pem, "stranger-ca": stranger.cert_pem}
    for name, authority in {"server": ours, "client": ours, "stranger": stranger}.items():
        leaf = authority.issue_cert("127.0.0.1")
        blobs |= {name: leaf.cert_chain_pems[0], f"{name}-key": leaf.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(tmp_path / name)
    return {name: tmp_path / name for name in blobs}


def reaches(address, **options):
    try:
        with recsvc.connect(address, retries=0, **options) as db:
            return db.similar([1, 0], k=1).ids == ["a"]
    except recsvc.Unavailable:
        return False


@pytest.mark.parametrize(
    ("header", "allowed", "code"),
    [
        (None, set(), "UNAUTHENTICATED"),
        ("Bearer ", set(), "UNAUTHENTICATED"),
        ("Bearer a-secre", set(), "UNAUTHENTICATED"),
        ("a-secret", set(), "UNAUTHENTICATED"),
        ("Bearer r-secret", {"Recommender"}, "PERMISSION_DENIED"),
        ("bearer w-secret", {"Recommender", "Catalog"}, "PERMISSION_DENIED"),
        ("Bearer a-secret", {"Recommender", "Catalog", "Admin"}, None),
    ],
)
def test_every_call_needs_the_role_of_its_service(engine, header, allowed, code):
    engine.reindex = lambda *_, **__: None
    with serve_in_process(engine, **TOKENS) as address, grpc.insecure_channel(address) as channel:
        for method in METHODS:
            call = channel.unary_unary(method.path).future(b"", metadata=header and [("authorization", header)])
            refused = call.code().name if call.code().name in ("UNAUTHENTICATED", "PERMISSION_DENIED") else None
            assert refused == (None if method.service in allowed else code), method.name


def test_reflection_needs_a_token_and_health_does_not(engine):
    with serve_in_process(engine, **TOKENS) as address, grpc.insecure_channel(address) as channel:
        ask = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
        requests = [reflection_pb2.ServerReflectionRequest(list_services="")]
        assert ask(iter(requests)).code() is grpc.StatusCode.UNAUTHENTICATED
        assert len(list(ask(iter(requests), metadata=[("authorization", "Bearer r-secret")]))) == 1
        assert health(address) == "SERVING"


def test_a_token_file_may_have_comments_windows_line_ends_and_several_tokens_of_a_role(engine, tmp_path):
    path = tmp_path / "tokens"
    path.write_bytes(b"\xef\xbb\xbf# rotating\r\nread old\r\n\r\n read\tnew \r\n")
    with serve_in_process(engine, token_file=path) as address:
        assert reaches(address, token="old") and reaches(address, token="new\n")
        with recsvc.connect(address, "new") as db, pytest.raises(recsvc.PermissionDenied, match="write role"):
            db.delete_documents(["a"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "no tokens"), ("s3cret", "line 1"), ("read a\nroot s3cret", "line 2"), ("read s3cret\nadmin s3cret", "two")],
)
def test_a_wrong_token_file_is_refused_without_quoting_it(tmp_path, content, cause):
    (tmp_path / "tokens").write_text(content)
    with pytest.raises(recsvc.InvalidArgument, match=cause) as refused:
        load_security(ServerSettings(store=tmp_path, token_file=tmp_path / "tokens"))
    assert "s3cret" not in str(refused.value)


def test_tls_serves_only_clients_that_trust_the_server(engine, pem):
    with serve_in_process(engine, tls_cert=pem["server"], tls_key=pem["server-key"]) as address:
        assert reaches(address, tls_ca=pem["ca"])
        assert not reaches(address, tls_ca=pem["stranger-ca"])
        assert not reaches(address)


def test_mutual_tls_serves_only_clients_of_its_authority(engine, pem):
    with serve_in_process(
        engine, tls_cert=pem["server"], tls_key=pem["server-key"], tls_client_ca=pem["ca"]
    ) as address:
        assert reaches(address, tls_ca=pem["ca"], tls_cert=pem["client"], tls_key=pem["client-key"])
        assert not reaches(address, tls_ca=pem["ca"], tls_cert=pem["stranger"], tls_key=pem["stranger-key"])
        assert not reaches(address, tls_ca=pem["ca"])


@pytest.fixture
def secured(engine, pem, monkeypatch):
    """The flag that reaches a server with tokens and mutual TLS. The PEM files are in the working folder."""
    monkeypatch.chdir(pem["ca"].parent)
    monkeypatch.delenv("RECSVC_TOKEN", raising=False)
    tls = {"tls_cert": pem["server"], "tls_key": pem["server-key"], "tls_client_ca": pem["ca"]}
    # The server would log into the output of the command.
    with capture_logs(), serve_in_process(engine, **tls, **TOKENS) as address:
        yield f"--server {address}"


def test_the_command_line_reaches_a_secured_server_by_flags_variables_or_file(engine, secured, monkeypatch):
    run(f"delete c {secured} {MUTUAL_TLS} --token w-secret")
    assert engine.document_ids() == ["a", "b"]
    Path("client.toml").write_text('tls_ca = "ca"\nclient_cert = "client"\nclient_key = "client-key"')
    monkeypatch.setenv("RECSVC_TOKEN", "a-secret")
    assert run_json(f"status {secured} --config client.toml")["documents"]["count"] == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (MUTUAL_TLS, "needs a token"),
        (f"{MUTUAL_TLS} --token w-secret-typo", "not one of this server's"),
        (f"{MUTUAL_TLS} --token r-secret", "needs the write role"),
        ("--token w-secret", "not available"),
        ("--token w-secret --tls-ca ca", "not available"),
        ("--token w-secret --tls --client-cert client --client-key client-key", "CERTIFICATE_VERIFY_FAILED"),
        ("--token w-secret --tls-ca ca --client-cert client", "go together"),
        ("--token w-secret --tls-ca absent", "can't read absent"),
        ("--token w-secret --tls-ca client-key", "no PEM certificate"),
        ("--token w-secret --tls-ca ca --client-cert client --client-key stranger-key", "its unencrypted key"),
    ],
)
def test_the_command_line_names_why_a_secured_server_refuses_it(engine, secured, flags, cause):
    message = refusal(f"delete c {secured} {flags}")
    assert cause in message and "secret" not in message
    assert engine.document_ids() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"tls_client_ca": "ca"}, "needs both"),
        ({"tls_cert": "server", "tls_key": "client-key"}, "its unencrypted key"),
        ({"tls_cert": "server", "tls_key": "server-key", "tls_client_ca": "client-key"}, "no PEM certificate"),
        ({"tls_cert": "server", "tls_key": "absent"}, "can't read"),
    ],
)
def test_wrong_tls_files_are_refused_with_the_cause(tmp_path, pem, files, cause):
    with pytest.raises(recsvc.InvalidArgument, match=cause):
        load_security(ServerSettings(store=tmp_path, **{name: tmp_path / file for name, file in files.items()}))


def test_only_tokens_or_client_certificates_open_an_address_beyond_loopback(tmp_path, pem):
    def allowed(listen, **settings):
        settings = ServerSettings(store=tmp_path, **settings)
        try:
            load_security(settings).check_exposure(Address.resolve(listen), settings.insecure)
        except recsvc.InvalidArgument:
            return False
        return True

    tls = {"tls_cert": pem["server"], "tls_key": pem["server-key"]}
    assert allowed(ServerSettings.listen) and allowed("localhost:1") and allowed("[::1]:1")
    assert not (allowed("0.0.0.0:1") or allowed("[::]:1") or allowed("0:1") or allowed("0.0.0.0:1", **tls))
    assert allowed("0.0.0.0:1", insecure=True) and allowed("0.0.0.0:1", read_token="r")
    assert allowed("0.0.0.0:1", tls_client_ca=pem["ca"], **tls)


@pytest.mark.parametrize("text", ["50051", ":50051", "localhost", "localhost:70000", "localhost:-1"])
def test_an_address_needs_a_host_and_a_port(text):
    with pytest.raises(recsvc.InvalidArgument, match="host:port"):
        Address.resolve(text)


def test_a_port_is_taken_even_before_a_worker_listens_on_it():
    with reserved(Address.resolve("127.0.0.1:0")) as address, pytest.raises(recsvc.FailedPrecondition, match="in use"):
        reserved(address).__enter__()
    with reserved(address):
        pass
