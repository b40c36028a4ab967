"""A florist's catalog."""

import io

from tests.doubles.merchant.refusal import Refusal

# Id: title, category, description, colour of the picture, and each variant's id, title and cents.
PRODUCTS = {
    "roses": (
        "Red roses",
        "flowers",
        "Long-stemmed, tied by hand.",
        "crimson",
        [("roses-12", "12 stems", 3500), ("roses-24", "24 stems", 6200)],
    ),
    "white-roses": (
        "White roses",
        "flowers",
        "With eucalyptus.",
        "ivory",
        [("white-roses-12", "12 stems", 3900)],
    ),
    "tulips": (
        "Spring tulips",
        "flowers",
        "In mixed colours.",
        "orchid",
        [("tulips-20", "20 stems", 2800)],
    ),
    "peonies": (
        "Peonies",
        "flowers",
        "In season from May.",
        "pink",
        [("peonies-5", "5 stems", 4800)],
    ),
    "orchid": (
        "White orchid",
        "plants",
        "In a clay pot.",
        "lavender",
        [("orchid-1", "Two spikes", 4500)],
    ),
    "vase": ("Glass vase", "vases", "25 cm tall.", "lightblue", [("vase-1", "Clear", 1500)]),
}
SOLD_OUT = {"peonies-5"}
CODES = {"SPRING10": 10}  # Per cent off.


class Catalog:
    def __init__(self, merchant):
        self._merchant = merchant
        self.descriptions = {name: it[2] for name, it in PRODUCTS.items()}
        self.prices, self.titles, self.owners = {}, {}, {}
        for name, (title, *_, variants) in PRODUCTS.items():
            for variant, label, price in variants:
                self.prices[variant], self.owners[variant] = price, name
                self.titles[variant] = f"{title}, {label}"

    def search(self, body):
        words, filters = body.get("query", "").lower().split(), body.get("filters", {})
        if not words and not filters:
            raise Refusal(400, "invalid_request", "A search needs a query or a filter.")
        bounds = filters.get("price", {})
        affordable = [
            variant
            for variant, price in self.prices.items()
            if bounds.get("min", 0) <= price <= bounds.get("max", price)
        ]
        found = [
            product
            for name, (title, category, *_) in PRODUCTS.items()
            if all(word in f"{title} {category}".lower() for word in words)
            and category in filters.get("categories", [category])
            and (product := self._product(name, affordable))
        ]
        paging = body.get("pagination", {})
        start = int(paging.get("cursor", "at-0").removeprefix("at-"))
        end = start + paging.get("limit", 10)
        page = {"has_next_page": end < len(found), "total_count": len(found)}
        if page["has_next_page"]:
            page["cursor"] = f"at-{end}"
        return {"products": found[start:end], "pagination": page}

    def lookup(self, body):
        inputs = {
            variant: [{"id": it} for it in body["ids"] if it in (variant, owner)]
            for variant, owner in self.owners.items()
        }
        wanted = [variant for variant in inputs if inputs[variant]]
        found = [product for name in PRODUCTS if (product := self._product(name, wanted))]
        for variant in (it for product in found for it in product["variants"]):
            variant["inputs"] = inputs[variant["id"]]
        return {"products": found}

    def item(self, variant):
        if variant not in self.prices or variant in SOLD_OUT:
            raise Refusal(200, "out_of_stock", f"{variant} is not available.")
        return {
            "id": variant,
            "title": self.titles[variant],
            "price": self.prices[variant],
            "image_url": self._picture_url(self.owners[variant]),
        }

    def _product(self, name, wanted):
        title, category, *_, variants = PRODUCTS[name]
        description = {"plain": self.descriptions[name]}
        listed = [
            {
                "id": variant,
                "title": label,
                "description": description,
                "price": {"amount": self.prices[variant], "currency": self._merchant.currency},
                "availability": {"available": variant not in SOLD_OUT},
                "options": [{"name": "Size", "label": label}],
            }
            for variant, label, _ in variants
            if variant in wanted
        ]
        prices = sorted((it["price"] for it in listed), key=lambda it: it["amount"])
        return listed and {
            "id": name,
            "title": title,
            "description": description,
            "url": f"{self._merchant.url}/products/{name}",
            "categories": [{"value": category}],
            "price_range": {"min": prices[0], "max": prices[-1]},
            "media": [{"type": "image", "url": self._picture_url(name)}],
            "variants": listed,
        }

    def _picture_url(self, name):
        return f"{self._merchant.url}/pictures/{name}.png"


def picture(name):
    from PIL import Image, ImageDraw

    image, file = Image.new("RGB", (240, 240), "whitesmoke"), io.BytesIO()
    pen = ImageDraw.Draw(image)
    pen.line((120, 120, 120, 230), "seagreen", 8)
    pen.ellipse((65, 30, 175, 140), PRODUCTS[name][3], "gray")
    image.save(file, "PNG")
    return file.getvalue()
