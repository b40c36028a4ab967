"""Validation against UCP's own schemas, and against ucp-sdk's models for the newest version."""

import importlib
import json
from functools import cache

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from tests.doubles.merchant.checkouts import FIRST, NEWEST
from tests.support import ROOT, unavailable

SHARED = ROOT.parent / "shared" / "ucp"
# 2026-01-23 has no schemas there, and is held to the next version's, but for two differences.
FOLDERS = {
    FIRST: FIRST,
    "2026-01-23": "2026-04-08",
    "2026-04-08": "2026-04-08",
    NEWEST: "draft-2026-08-22",
}

_CHECKOUT = [f"{it}.json#/$defs/dev.ucp.shopping.checkout" for it in ("fulfillment", "discount")]
# For each kind of message: its schemas, and the SDK's models.
_KINDS = {
    "create_checkout": (_CHECKOUT, ["checkout_create_request.CheckoutCreateRequest"]),
    "update_checkout": (_CHECKOUT, ["checkout_update_request.CheckoutUpdateRequest"]),
    "complete_checkout": (["checkout.json"], ["checkout_complete_request.CheckoutCompleteRequest"]),
    "create_cart": (["cart.json"], ["cart_create_request.CartCreateRequest"]),
    "search_catalog": (
        ["catalog_search.json#/$defs/search_request"],
        ["catalog_search.SearchRequest"],
    ),
    "lookup_catalog": (
        ["catalog_lookup.json#/$defs/lookup_request"],
        ["catalog_lookup.LookupRequest"],
    ),
    "checkout": (_CHECKOUT, ["fulfillment.Checkout", "discount.Checkout"]),
    "cart": (["cart.json"], ["cart.Cart"]),
    "order": (["order.json"], ["order.Order"]),
    "search": (["catalog_search.json#/$defs/search_response"], ["catalog_search.SearchResponse"]),
    "lookup": (["catalog_lookup.json#/$defs/lookup_response"], ["catalog_lookup.LookupResponse"]),
    "error": (["types/error_response.json"], [".common.types.error_response.ErrorResponse"]),
    "platform": (
        ["../../discovery/profile_schema.json#/$defs/platform_profile"],
        [".profile.PlatformSchema"],
    ),
    "business": (
        ["../../discovery/profile_schema.json#/$defs/business_profile"],
        [".profile.BusinessSchema"],
    ),
}
_ELSEWHERE = {
    FIRST: {
        "create_checkout": [
            f"{it}.create_req.json#/$defs/checkout" for it in ("fulfillment", "discount")
        ],
        "update_checkout": [
            f"{it}.update_req.json#/$defs/checkout" for it in ("fulfillment", "discount")
        ],
        "complete_checkout": ["payment_data.json"],
        "checkout": [f"{it}_resp.json#/$defs/checkout" for it in ("fulfillment", "discount")],
        "platform": ["../../discovery/profile_schema.json"],
        "business": ["../../discovery/profile_schema.json"],
    },
    NEWEST: {
        "error": ["../common/types/error_response.json"],
        "platform": ["../profile.json#/$defs/platform_schema"],
        "business": ["../profile.json#/$defs/business_schema"],
    },
}


def require():
    if not SHARED.is_dir():
        unavailable(f"UCP's schemas are not in {SHARED}.")


def problem(version, kind, message):
    """What is wrong with a request, named by its operation, or with a reply. None if nothing."""
    if version == "2026-01-23":
        message = _as_in_april(kind, message)
    if error := best_match(_validator(version, kind).iter_errors(message)):
        return f"{error.json_path}: {error.message[:300]}"
    for model in _KINDS[kind][1] if version == NEWEST else ():
        module, _, name = (model if model[0] == "." else f".shopping.{model}").rpartition(".")
        try:
            getattr(importlib.import_module(module, "ucp_sdk.models.schemas"), name).model_validate(
                message
            )
        except ValueError as error:
            return str(error)
    return None


def _as_in_april(kind, message):
    if kind == "update_checkout":
        return {key: it for key, it in message.items() if key != "id"}
    rows = [
        it | {"amount": -it["amount"]} if it["type"] == "discount" else it
        for it in message.get("totals", [])
    ]
    return message | {"totals": rows} if rows else message


@cache
def _validator(version, kind):
    folder = (SHARED / FOLDERS[version]).resolve()
    step = kind.partition("_")[0] if "_" in kind else None
    files = _ELSEWHERE.get(version, {}).get(kind, _KINDS[kind][0])
    names = [it.partition("#") for it in files]
    refs = [
        (folder / "schemas/shopping" / file).resolve().as_uri() + mark + rest
        for file, mark, rest in names
    ]
    return Draft202012Validator(
        {"allOf": [{"$ref": it} for it in refs]}, registry=_registry(folder, step)
    )


@cache
def _registry(folder, step):
    def adapted(schema):
        """Applies the `ucp_request` marks, which say what each request must and must not hold."""
        if isinstance(schema.get("$id"), str):
            del schema["$id"]
        members = schema.get("properties", {}) if step else {}
        for name, member in members.items():
            mark = member.get("ucp_request") if isinstance(member, dict) else None
            mark = mark.get(step) if isinstance(mark, dict) else mark
            if mark in ("omit", "optional", "required"):
                required = [it for it in schema.get("required", []) if it != name]
                schema["required"] = [*required, name] if mark == "required" else required
            # The draft forbids destinations, and then allows them again for shipping.
            if mark == "omit" and name != "destinations":
                members[name] = False
        return schema

    return (
        Registry()
        .with_resources(
            (
                it.as_uri(),
                DRAFT202012.create_resource(json.loads(it.read_text(), object_hook=adapted)),
            )
            for it in folder.rglob("*.json")
        )
        .crawl()
    )
