"""P-256 keys and X.509 certificates, in the forms that gRPC accepts."""

from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.common.basics.integrity import Damaged

PrivateKey = ec.EllipticCurvePrivateKey
PublicKey = ec.EllipticCurvePublicKey


def new_key(path: Path) -> PrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    write_atomically(path, key_pem(key), private=True)
    return key


def key_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def load_key(path: Path, remedy: str = "Restore it from a backup.") -> PrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except FileNotFoundError:
        raise Damaged(path, "is missing", remedy) from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, PrivateKey):
        raise Damaged(path, "is not a private key that ppdm made", remedy)
    return key


def stored_certificate(path: Path, remedy: str = "Restore it from a backup.") -> x509.Certificate:
    try:
        certificate = load_certificate(path.read_bytes())
        public_key_of(certificate), certificate.subject, certificate.extensions
    except FileNotFoundError:
        raise Damaged(path, "is missing", remedy) from None
    except (ValueError, UnsupportedAlgorithm, x509.DuplicateExtension):
        raise Damaged(path, "is not a certificate that ppdm made", remedy) from None
    return certificate


def stored_authority(path: Path, remedy: str) -> x509.Certificate:
    authority = stored_certificate(path, remedy)
    if not issued_by(authority, authority):
        raise Damaged(path, remedy=remedy)
    return authority


def pem(certificate: x509.Certificate | x509.CertificateSigningRequest) -> bytes:
    return certificate.public_bytes(serialization.Encoding.PEM)


def load_certificate(data: bytes) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(data)
    except (ValueError, x509.InvalidVersion):
        raise InputError("A certificate cannot be read.") from None


def signing_request(key: PrivateKey) -> bytes:
    builder = x509.CertificateSigningRequestBuilder().subject_name(named("ppdm party"))
    return pem(builder.sign(key, hashes.SHA256()))


def named(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def holder_of(certificate: x509.Certificate) -> str:
    names = certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
    return str(names[0].value) if names else ""


def public_key_of(certificate: x509.Certificate | x509.CertificateSigningRequest) -> PublicKey:
    key = certificate.public_key()
    if not isinstance(key, PublicKey) or not isinstance(key.curve, ec.SECP256R1):
        raise InputError("ppdm uses P-256 keys only.")
    return key


def issued_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def now() -> datetime:
    return datetime.now(UTC)


def is_not_yet_valid(certificate: x509.Certificate) -> bool:
    """Either it was issued while a clock was ahead, or this machine's is behind."""
    return now() < certificate.not_valid_before_utc


def has_expired(certificate: x509.Certificate) -> bool:
    return certificate.not_valid_after_utc <= now()


def is_due_for_renewal(certificate: x509.Certificate) -> bool:
    """Past half of its life, so that one who calls only now and then still renews in time."""
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    return now() >= start + (end - start) / 2
