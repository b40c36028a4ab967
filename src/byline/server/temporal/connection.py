"""Connecting to Temporal. No error here quotes a secret, or Temporal's own words, which might."""

import asyncio
import os
import ssl
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from byline.core.config.temporal import Temporal
from byline.core.errors import BylineError, UsageError
from byline.core.system.files import decode_text
from byline.core.text import is_header_safe

REFUSALS = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)
_LARGEST_FILE = 2**20
_CONNECT_SECONDS = 30  # The SDK sets no limit on a TLS handshake.


async def connect(temporal: Temporal) -> Client:
    try:
        return await asyncio.wait_for(_connect(temporal), _CONNECT_SECONDS)
    except TimeoutError:
        silence = f"It did not answer in {_CONNECT_SECONDS:g} seconds."
        raise BylineError(f"Cannot reach Temporal at {temporal.address}. {silence}") from None


async def _connect(temporal: Temporal) -> Client:
    tls, api_key = _tls(temporal), _api_key(temporal)
    try:
        client = await Client.connect(
            temporal.address, namespace=temporal.namespace, tls=tls, api_key=api_key
        )
    except (RuntimeError, ValueError) as error:
        raise _not_connected(temporal, str(error)) from None
    try:  # A server may let anyone connect.
        asked = DescribeNamespaceRequest(namespace=temporal.namespace)
        await client.workflow_service.describe_namespace(asked)
    except RPCError as error:
        if error.status in REFUSALS:
            raise refused(temporal) from None
        if error.status == RPCStatusCode.NOT_FOUND:
            missing = f"Temporal at {temporal.address} has no namespace {temporal.namespace!r}."
            raise BylineError(missing) from None
    return client


def refused(temporal: Temporal) -> BylineError:
    where = f"Temporal at {temporal.address}"
    if temporal.api_key_env or temporal.api_key_file:
        return BylineError(f"{where} refused the API key, for namespace {temporal.namespace!r}.")
    return BylineError(f"{where} refused the request. Set temporal.api_key_env or api_key_file.")


def _not_connected(temporal: Temporal, cause: str) -> BylineError:
    """The SDK gives the cause only as text."""
    if "Unauthenticated" in cause or "PermissionDenied" in cause:
        return refused(temporal)
    if "InvalidCertificate" in cause:
        advice = " Its certificate is not trusted. See temporal.ca_file and temporal.server_name."
    elif "ConnectionRefused" in cause or "dns error" in cause or "TimedOut" in cause:
        advice = ""
    elif not temporal.tls:
        advice = " If it uses TLS, set temporal.tls = true."
    elif "InvalidMessage" in cause:
        advice = " It does not seem to use TLS."
    elif temporal.certificate:
        advice = " It may have refused the client certificate."
    else:
        advice = " It may want a client certificate: set temporal.certificate and temporal.key."
    return BylineError(f"Cannot reach Temporal at {temporal.address}.{advice}")


def _api_key(temporal: Temporal) -> str | None:
    if variable := temporal.api_key_env:
        # A key that was written in place of the name must not be shown.
        key, source = os.environ.get(variable, ""), "The variable that temporal.api_key_env names"
    elif data := _read("api_key_file", temporal.api_key_file):
        key, source = decode_text(data, "replace"), f"{temporal.api_key_file}"
    else:
        return None
    if not is_header_safe(key.strip()):
        raise UsageError(f"{source} must hold Temporal's API key, and nothing else.")
    return key.strip()


def _tls(temporal: Temporal) -> TLSConfig | bool:
    if not temporal.tls:
        return False
    config = TLSConfig(
        server_root_ca_cert=_read("ca_file", temporal.ca_file),
        domain=temporal.server_name,
        client_cert=_read("certificate", temporal.certificate),
        client_private_key=_read("key", temporal.key),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Only for its checks of the files.
    try:
        if temporal.ca_file:
            context.load_verify_locations(temporal.ca_file)
    except ssl.SSLError:
        raise UsageError(f"temporal.ca_file: {temporal.ca_file} is no PEM certificate.") from None
    try:
        if temporal.certificate:
            context.load_cert_chain(temporal.certificate, temporal.key, password="")
    except ssl.SSLError:
        raise UsageError(
            "temporal.certificate and temporal.key must be a certificate and its own key, "
            "in PEM, with no passphrase."
        ) from None
    return config


def _read(setting: str, path: str | None) -> bytes | None:
    if not path:
        return None
    try:
        with Path(path).open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(f"temporal.{setting}: cannot read {path}: {error.strerror}.") from None
    if not 0 < len(data) <= _LARGEST_FILE:
        raise UsageError(f"temporal.{setting}: {path} is {'over 1 MB' if data else 'empty'}.")
    return data
