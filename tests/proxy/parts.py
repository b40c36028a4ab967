"""Images, files and tools, as a request in each dialect holds them."""

import base64
import io

import PIL.Image

_picture = io.BytesIO()
PIL.Image.new("RGB", (2, 2)).save(_picture, "PNG")
PNG = base64.b64encode(_picture.getvalue()).decode()
PDF = base64.b64encode(b"%PDF-1.4 a report").decode()
SCHEMA = {
    "type": "object",
    "properties": {"legs": {"type": "integer", "minimum": 0}, "note": {"type": "string"}},
    "required": ["legs"],
}


def image(dialect, url=f"data:image/png;base64,{PNG}"):
    inline = {"type": "base64", "media_type": "image/png", "data": PNG}
    return {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "responses": {"type": "input_image", "image_url": url},
        "messages": {
            "type": "image",
            "source": inline if PNG in url else {"type": "url", "url": url},
        },
    }[dialect]


def pdf(dialect):
    file = {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{PDF}"}
    return {
        "chat": {"type": "file", "file": file},
        "responses": {"type": "input_file", **file},
        "messages": {
            "type": "document",
            "source": {"type": "base64", "media_type": "application/pdf", "data": PDF},
        },
    }[dialect]


def tool(dialect, name="count", schema=SCHEMA, **more):
    if dialect == "messages":
        return {"name": name, "input_schema": schema, **more}
    function = {"name": name, "parameters": schema, **more}
    return {
        "type": "function",
        **({"function": function} if dialect == "chat" else {"strict": False, **function}),
    }
