"""HTTP download of a table. Errors include the cause but never the URL."""

import logging
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.cookiejar import CookieJar
from urllib.request import getproxies, proxy_bypass

import httpx

from cutline.errors import InputError
from cutline.io import limits
from cutline.localization import get_text
from cutline.tls import create_tls_context, describe_certificate_error
from cutline.urls import get_display_name

SOCKET_TIMEOUT_SECONDS = 30.0
TOTAL_TIMEOUT_SECONDS = 600.0
MAX_REDIRECTS = 20  # as in browsers
PROXY_HINT = t"Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY, or add the host to NO_PROXY"


def download_file(url: str) -> bytes:
    """Return the response body of `url`, or raise InputError."""
    for library in ("httpx", "httpcore"):  # both log full URLs below WARNING
        logging.getLogger(library).setLevel(logging.WARNING)
    name, content = get_display_name(url), bytearray()
    deadline = time.monotonic() + TOTAL_TIMEOUT_SECONDS
    hint = get_text(t"Check the address, or save the file")
    try:
        with open_response(httpx.URL(url)) as response:
            response.raise_for_status()
            limits.validate_size(name, int(response.headers.get("Content-Length", 0)))
            for block in response.iter_raw():
                content += block
                limits.validate_size(name, len(content))
                if time.monotonic() > deadline:
                    raise TimeoutError
        return bytes(content)
    except httpx.HTTPStatusError as error:
        reason = describe_http_status(error.response, httpx.URL(url))
    except httpx.TooManyRedirects:
        reason = get_text(
            t"the server redirects without end, as one does when it wants you to sign in"
        )
    except httpx.TimeoutException, TimeoutError:
        reason = get_text(t"it timed out")
    except httpx.ProxyError as error:
        reason, hint = (
            get_text(t"the proxy failed ({str(error).rstrip('.')})"),
            get_text(PROXY_HINT),
        )
    except httpx.NetworkError as error:
        if certificate_error := find_certificate_error(error):
            cause = describe_certificate_error(certificate_error)
            raise InputError(
                t"Cannot download {name}: the server's certificate cannot be trusted: {cause}."
            ) from None
        reason = re.sub(r"^\[Errno -?\d+\] ", "", str(error)) or get_text(t"no connection")
    except httpx.HTTPError, httpx.InvalidURL, UnicodeError, OverflowError:
        # Their messages include the URL.
        reason = (
            get_text(t"the connection closed before the end of the file")
            if content
            else get_text(
                t"the address or the server's answer is malformed. "
                t"In a password, write / as %2F, ? as %3F and # as %23"
            )
        )
    raise InputError(t"Cannot download {name}: {reason}. {hint}.")


@contextmanager
def open_response(url: httpx.URL) -> Iterator[httpx.Response]:
    """Stream `url`, following redirects with cookies. Credentials go only to the origin of
    `url`.
    """
    basic_auth = httpx.BasicAuth(url.username, url.password) if url.userinfo else None
    cookies, tls_context = CookieJar(), create_tls_context()
    request_url = url.copy_with(userinfo=b"")
    for _ in range(MAX_REDIRECTS + 1):
        auth = basic_auth if get_origin(request_url) == get_origin(url) else None
        proxy_url = select_proxy(request_url)
        with create_client(proxy_url, cookies, tls_context) as client:
            try:
                response = client.send(
                    client.build_request("GET", request_url), auth=auth, stream=True
                )
            except Exception as error:
                if proxy_url and (reason := describe_proxy_error(error)):
                    raise httpx.ProxyError(reason) from None
                raise
            with closing(response):
                if response.next_request is None:
                    yield response
                    return
                request_url = response.next_request.url
    raise httpx.TooManyRedirects("")


def select_proxy(url: httpx.URL) -> str | None:
    """Return the environment's proxy for `url`. httpx would instead validate every proxy
    variable, and fail on one that does not apply to `url`."""
    proxies = getproxies()
    proxy_url = proxies.get(url.scheme) or proxies.get("all")
    if not proxy_url or proxy_bypass(url.host) or proxy_bypass(url.netloc.decode()):
        return None
    return proxy_url if "://" in proxy_url else f"http://{proxy_url}"


def create_client(
    proxy_url: str | None, cookies: CookieJar, tls_context: ssl.SSLContext
) -> httpx.Client:
    try:
        proxy = httpx.Proxy(proxy_url) if proxy_url else None
    except ValueError, httpx.InvalidURL:  # their messages quote the proxy's credentials
        raise httpx.ProxyError(
            get_text(t"expected an http, https, socks5 or socks5h URL")
        ) from None
    if proxy and proxy.url.scheme == "https":
        proxy.ssl_context = tls_context
    try:
        return httpx.Client(
            headers={"User-Agent": "cutline", "Accept-Encoding": "identity"},
            cookies=cookies,
            timeout=SOCKET_TIMEOUT_SECONDS,
            verify=tls_context,
            proxy=proxy,
            trust_env=False,
        )
    except ImportError:
        raise httpx.ProxyError(
            get_text(t"SOCKS requires the package socksio; reinstall Cutline")
        ) from None


def describe_proxy_error(error: Exception) -> str | None:
    """Return the cause if `error`, raised by a proxied request, is the proxy's failure."""
    if isinstance(error, httpx.ConnectError) and not find_certificate_error(error):
        return re.sub(r"^\[Errno -?\d+\] ", "", str(error)) or get_text(t"no connection")
    if type(error).__module__.startswith("socksio"):  # httpx does not wrap these
        return get_text(t"its reply is not valid SOCKS5")
    return None


def find_certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error


def get_origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def describe_http_status(response: httpx.Response, requested_url: httpx.URL) -> str:
    reason = get_text(t"the server answered with status {response.status_code}")
    if response.status_code not in (401, 403):
        return reason
    if requested_url.userinfo and get_origin(response.url) != get_origin(requested_url):
        return get_text(
            t"{reason} after a redirect to another scheme, host or port, which gets no login"
        )
    return get_text(t"{reason}, so the login or token is missing, wrong or out of date")
