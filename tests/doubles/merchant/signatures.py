"""Verifying a request's signature. The cryptography and the keys' form are PyJWT's."""

import base64
import hashlib
import re

import jwt

from tests.doubles.merchant.refusal import Refusal


def verify_message(request, body, keys):
    """RFC 9421, with the components that UCP requires."""
    headers = request.headers
    given = re.fullmatch(
        r'([\w-]+)=(\(([^)]*)\).*;keyid="([^"]+)".*)', headers.get("Signature-Input", "")
    )
    if not given or "Signature" not in headers:
        raise Refusal(401, "signature_missing", "The request is not signed.")
    label, parameters, listed, key_id = given.groups()
    key, covered = _find(keys, key_id), re.findall(r'"([^"]+)"', listed)
    path, _, query = request.raw_path.partition("?")
    derived = {"@method": request.method, "@authority": request.host.lower(), "@path": path}
    if query:
        derived["@query"] = "?" + query
    needed = {*derived, *(it for it in ("ucp-agent", "idempotency-key") if it in headers)}
    if body:
        needed |= {"content-digest", "content-type"}
        digest = base64.b64encode(hashlib.sha256(body).digest()).decode()
        if headers.get("Content-Digest") != f"sha-256=:{digest}:":
            raise Refusal(400, "digest_mismatch", "The digest is not the body's.")
    base = "".join(f'"{it}": {derived.get(it) or headers.get(it)}\n' for it in covered)
    base += f'"@signature-params": {parameters}'
    signature = base64.b64decode(headers["Signature"].removeprefix(f"{label}=").strip(":"))
    is_valid = key.Algorithm.verify(base.encode(), key.key, signature)
    if not is_valid or not needed.issubset(covered) or ";alg=" in parameters:
        raise Refusal(401, "signature_invalid", "The signature is wrong, or covers too little.")


def verify_body(request, body, keys):
    """A detached JWS in `Request-Signature`."""
    if not (token := request.headers.get("Request-Signature")):
        raise Refusal(401, "signature_missing", "The request is not signed.")
    try:
        key = _find(keys, jwt.get_unverified_header(token).get("kid"))
        jwt.PyJWS().decode_complete(token, key.key, ["ES256"], detached_payload=body)
    except jwt.PyJWTError as error:
        raise Refusal(401, "signature_invalid", str(error)) from None


def _find(keys, key_id):
    for key in keys:
        if key["kid"] == key_id:
            return jwt.PyJWK(key)
    raise Refusal(401, "key_not_found", "The profile does not hold that key.")
