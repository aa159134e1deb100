"""TLS verification for downloads and email, and the remedy for each verification error."""

import os
import ssl

from cutline.localization import get_text

STRICT_VARIABLE = "CUTLINE_TLS_STRICT"
# X509_V_ERR_* codes from OpenSSL's x509_vfy.h.
UNKNOWN_ISSUER_CODES = frozenset({2, 18, 19, 20, 21})
VALIDITY_PERIOD_CODES = frozenset({9, 10})
HOST_MISMATCH_CODES = frozenset({62, 64})
STRICT_PROFILE_CODES = range(78, 95)


def is_strict() -> bool:
    return os.environ.get(STRICT_VARIABLE) != "0"


def create_tls_context() -> ssl.SSLContext:
    """Return a context that verifies the chain, dates and host name against the system's CAs."""
    context = ssl.create_default_context()
    if not is_strict():
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def describe_certificate_error(error: ssl.SSLCertVerificationError) -> str:
    """Return the cause and its remedy, without the host name and without a final period."""
    cause = error.verify_message.rstrip(".")
    if error.verify_code in HOST_MISMATCH_CODES:
        return get_text(
            t"it was issued for another host name. Use the host name in the certificate"
        )
    if error.verify_code in VALIDITY_PERIOD_CODES:
        return get_text(
            t"{cause}. Check the system clock, or ask the server's administrator to renew it"
        )
    if error.verify_code in UNKNOWN_ISSUER_CODES:
        return get_text(
            t"{cause}. If your company has its own CA, set SSL_CERT_FILE to the CA's PEM file"
        )
    if error.verify_code in STRICT_PROFILE_CODES and is_strict():
        return get_text(
            t"{cause}. Python's strict RFC 5280 check rejects this, although browsers and curl "
            t"may accept it. Have the certificate reissued, or set {STRICT_VARIABLE}=0, which "
            t"still verifies the issuer, the dates and the host name"
        )
    return get_text(t"{cause}. Ask the server's administrator to replace it")
