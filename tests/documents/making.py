"""Invented files of each format, made by other libraries than those that read them."""

import asyncio
import io
import zlib

import pypdfium2
from fpdf import FPDF

from builderhelp.admin.documents import index_documents
from builderhelp.site.folder import find_site
from builderhelp.site.open_site import open_site

SOURCE = 'driver = "documents"\nfolder = "files"\njurisdiction = "test"\nscope = "documents:read"\n'


def pdf(*pages, password=None, owner_password=None):
    """Each page is text, or a picture."""
    document = FPDF()
    document.set_font("helvetica", size=12)
    if password or owner_password:
        document.set_encryption(owner_password or "owner", password)
    for page in pages:
        document.add_page()
        if isinstance(page, str):
            document.multi_cell(0, 6, page)
        else:
            document.image(page, 0, 0, document.w, document.h)
    return bytes(document.output())


def scan(text, turned=0):
    return pypdfium2.PdfDocument(pdf(text))[0].render(scale=2, rotation=turned, grayscale=True).to_pil()


def png(picture):
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def raw_pdf(content, *objects, page=b"", resources=b""):
    """One page. `objects` are numbered from 5, and PDFium finds them without a table."""
    font = b"/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>"
    numbered = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<<%b%b>>%b>>"
        % (font, resources, page),
        stream(content),
        *objects,
    ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % pair for pair in enumerate(numbered, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def stamped_scan(height, stamp, mode=0):
    """A picture as wide as the page, and typed text. In mode 3 that is unseen."""
    image = b"<</Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8/Length 1>>"
    content = b"q 612 0 0 %d 0 0 cm /I Do Q BT /F 1 Tf %d Tr 9 9 Td (%b) Tj ET" % (height, mode, stamp)
    return raw_pdf(content, image + b"stream\nx\nendstream", resources=b"/XObject<</I 5 0 R>>")


def stream(content, keys=b""):
    packed = zlib.compress(content)
    return b"<<%b/Filter/FlateDecode/Length %d>>stream\n%b\nendstream" % (keys, len(packed), packed)


def endless_pdf():
    """Each of 12 drawings holds the next 10 times."""
    keys = b"/Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X %d 0 R>>>>"
    forms = [stream(b"/X Do " * 10, keys % number) for number in range(6, 18)]
    return raw_pdf(b"/X Do", *forms, resources=b"/XObject<</X 5 0 R>>")


def put(site, path, body):
    file = site.folder / "files" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(body if isinstance(body, bytes) else body.encode())
    return file


def index(site):
    async def run():
        folder = find_site(site.folder)
        async with open_site(
            type(folder)(site.folder, {**folder.environment, **site.environment}, site.limits)
        ) as one:
            return await index_documents(one)

    return asyncio.run(run())


def search(agent, query, parcel="test:1"):
    return agent.call("search_documents", parcel_id=parcel, query=query)


def found(agent, query, parcel="test:1"):
    return [(one["name"], one["page"]) for one in search(agent, query, parcel)["passages"]]


def unsearched(agent, parcel="test:1"):
    return {one["name"]: one["reason"] for one in search(agent, "anything", parcel).get("unsearched", ())}


def uris(agent, parcel="test:1"):
    return {row["name"]: row["uri"] for row in agent.call("get_documents", parcel_id=parcel)["rows"]}
