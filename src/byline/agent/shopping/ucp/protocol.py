"""The versions and capabilities that Byline speaks."""

FIRST = "2026-01-11"
NEWEST = "2026-08-25"
VERSIONS = (FIRST, "2026-01-23", "2026-04-08", NEWEST)
# Before it there were no catalogs or carts, and requests were signed in another way.
APRIL = "2026-04-08"

SERVICE = "dev.ucp.shopping"
EXTENSIONS = ("fulfillment", "discount")  # Of checkout.


def capabilities(version: str) -> tuple[str, ...]:
    """Without the service's name in front."""
    later = ("cart", "catalog.search", "catalog.lookup") if version >= APRIL else ()
    return ("checkout", *EXTENSIONS, "order", *later)
