import io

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
