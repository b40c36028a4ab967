import io
import json
import zipfile

import docx
import openpyxl
import pptx
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def pdf(*pages, password=None):
    def table(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    font = table(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), DecodedStreamObject()
        stream.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
        page.replace_contents(stream)
        page[NameObject("/Resources")] = table(Font=table(F=font))
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(data := io.BytesIO())
    return data.getvalue()


def saved_to_bytes(document):
    document.save(data := io.BytesIO())
    return data.getvalue()


def scan(*shades):
    """A PDF whose pages are pictures, each of one shade of grey."""
    first, *rest = (Image.new("L", (60, 80), shade) for shade in shades)
    first.save(data := io.BytesIO(), "PDF", save_all=True, append_images=rest)
    return data.getvalue()


def joined(*pdfs):
    writer = PdfWriter()
    for data in pdfs:
        writer.append(io.BytesIO(data))
    writer.write(whole := io.BytesIO())
    return whole.getvalue()


def word(*paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    return saved_to_bytes(document)


def excel(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return saved_to_bytes(workbook)


def slides(title, notes):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    slide.shapes.title.text = title
    slide.notes_slide.notes_text_frame.text = notes
    return saved_to_bytes(deck)


def notebook(*sources, outputs=()):
    cells = [
        {"cell_type": "code", "metadata": {}, "outputs": [*outputs], "source": it.splitlines(True)}
        for it in sources
    ]
    whole = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return f"{json.dumps(whole, indent=1, ensure_ascii=False)}\n".encode()


def with_part(data, name, change):
    """An Office file with one of its parts changed."""
    source = zipfile.ZipFile(io.BytesIO(data))
    with zipfile.ZipFile(made := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for part in source.namelist():
            content = source.read(part)
            copy.writestr(part, change(content.decode()) if part == name else content)
    return made.getvalue()
