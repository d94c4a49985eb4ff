"""The certificate for an address other than loopback."""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from genesis_cluster.base.home import Home
from genesis_cluster.config import NodeSettings
from genesis_cluster.errors import InputError

OWN_NAME = "genesis"
"""The name in a certificate that a node made itself. Clients pin it, so it holds at any address."""
VALID_DAYS = 3650


def server_credentials(home: Home, settings: NodeSettings) -> grpc.ServerCredentials:
    certificate, key = certificate_files(home, settings)
    return grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])


def certificate_files(home: Home, settings: NodeSettings) -> tuple[Path, Path]:
    """The certificate and its key: the user's, or else the home's own, made on first use."""
    certificate, key = (
        Path(settings.tls_cert or home.certificate),
        Path(settings.tls_key or home.path / "tls.key"),
    )
    if not settings.tls_cert and not certificate.exists():
        _make_certificate(home, certificate, key)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            "bad_setting",
            f"{certificate} and {key} are not a certificate and its key: {error.strerror}\n"
            "Set tls_cert and tls_key to PEM files, without a passphrase.",
        ) from None
    return certificate, key


def client_credentials(trusted: str) -> tuple[grpc.ChannelCredentials, list[tuple[str, str]]]:
    """With the channel's options. `trusted` is a file of certificates; without one, the usual authorities."""
    if not trusted:
        return grpc.ssl_channel_credentials(), []
    try:
        content = Path(trusted).expanduser().read_bytes()
        certificates = x509.load_pem_x509_certificates(content)
    except (OSError, ValueError):
        raise InputError(
            "bad_setting",
            f"the setting 'cert' names {trusted}, which is no certificate\nCopy the node's tls.crt.",
        ) from None
    own = all(each.subject.rfc4514_string() == f"CN={OWN_NAME}" for each in certificates)
    pem = b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates)
    return grpc.ssl_channel_credentials(pem), [("grpc.ssl_target_name_override", OWN_NAME)] * own


def _make_certificate(home: Home, certificate: Path, key_file: Path) -> None:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={OWN_NAME}")
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=VALID_DAYS))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(OWN_NAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    home.write_private(key_file, secret.decode())
    home.write_private(certificate, signed.public_bytes(pem).decode())
