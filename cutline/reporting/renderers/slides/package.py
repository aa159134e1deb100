"""Loading of a user's deck as an empty template, and deterministic serialization of a deck."""

import io
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import pptx
from pptx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.presentation import Presentation

from cutline.localization import get_text

# These parts describe the template's slides: titles, thumbnail, comment authors and order.
SLIDE_RELATIONSHIP_SUFFIXES = (
    *("/slide", "/thumbnail", "/extended-properties", "/core-properties", "/commentAuthors"),
    *("/authors", "/changesInfo", "/revisionInfo", "/printerSettings"),
)
CLEARED_PART_TAGS = frozendict(
    {
        RELATIONSHIP_TYPE.VIEW_PROPS: "p:viewPr",
        RELATIONSHIP_TYPE.PRES_PROPS: "p:presentationPr",
    }
)
INVALID_TEMPLATE_REASON = t"it is not a PowerPoint file, or it has a password or macros"


def open_template(file: Path) -> Presentation:
    """Open a .pptx or .potx `file` without its slides. Raise ValueError if it is invalid."""

    def convert_content_type(name: str, content: bytes) -> bytes:
        if name != "[Content_Types].xml":
            return content
        if CONTENT_TYPE.PML_PRES_MACRO_MAIN.encode() in content:
            raise ValueError
        template, deck = CONTENT_TYPE.PML_TEMPLATE_MAIN, CONTENT_TYPE.PML_PRESENTATION_MAIN
        return content.replace(template.encode(), deck.encode())

    content = file.read_bytes()
    try:
        deck = pptx.Presentation(
            io.BytesIO(repack_archive(content, convert_content_type, zipfile.ZIP_STORED))
        )
        sort_masters_by_usage(deck)
        assign_placeholder_indices(deck)
        return remove_slides(deck)
    except (
        *(zipfile.BadZipFile, zlib.error, RuntimeError, SyntaxError),
        *(LookupError, ValueError, AttributeError),
    ):
        raise ValueError(get_text(INVALID_TEMPLATE_REASON)) from None


def sort_masters_by_usage(deck: Presentation) -> None:
    """Sort the slide masters by descending use, ignoring the cover, whose design is too dense."""
    used_masters = [slide.slide_layout.slide_master.part for slide in list(deck.slides)[1:]]
    (masters,) = deck.element.xpath("p:sldMasterIdLst")
    masters[:] = sorted(
        masters, key=lambda master: -used_masters.count(deck.part.related_part(master.rId))
    )


def assign_placeholder_indices(deck: Presentation) -> None:
    """Assign an `idx` to each body that LibreOffice saved without one; 0 denotes the title."""
    for layout in (layout for master in deck.slide_masters for layout in master.slide_layouts):
        max_index = max(map(int, layout.element.xpath(".//p:ph/@idx")), default=0)
        unnumbered = ".//p:ph[not(@idx) and not(@type='title' or @type='ctrTitle')]"
        for index, placeholder in enumerate(layout.element.xpath(unnumbered), start=max_index + 1):
            placeholder.set("idx", str(index))


def remove_slides(deck: Presentation) -> Presentation:
    """Remove all slides and the references to them, which would trigger PowerPoint's repair."""
    package = deck.part.package
    lists = "p:sldIdLst/* | p:custShowLst | p:modifyVerifier"
    for element in deck.element.xpath(f"{lists} | p:extLst/*[*[local-name()='sectionLst']]"):
        element.getparent().remove(element)
    for layout in (
        master_or_layout
        for master in deck.slide_masters
        for master_or_layout in (master, *master.slide_layouts)
    ):
        for link in layout.element.xpath(".//*[@action='ppaction://hlinksldjump']"):
            link.getparent().remove(link)
    for rels in (package._rels, *(part.rels for part in list(package.iter_parts()))):
        for relationship_id, rel in list(rels.items()):
            if rel.reltype.endswith(SLIDE_RELATIONSHIP_SUFFIXES):
                rels.pop(relationship_id)
            elif tag := CLEARED_PART_TAGS.get(rel.reltype):
                rel.target_part.blob = f"<{tag} {nsdecls('p')}/>".encode()
    return deck


def serialize_deck(deck: Presentation) -> bytes:
    if not deck.element.xpath("p:notesMasterIdLst"):  # Keynote needs it; python-pptx omits it
        relationship_id = deck.part.relate_to(
            deck.part.notes_master_part, RELATIONSHIP_TYPE.NOTES_MASTER
        )
        master = f'<p:notesMasterId r:id="{relationship_id}"/>'
        master_list = f"<p:notesMasterIdLst {nsdecls('p', 'r')}>{master}</p:notesMasterIdLst>"
        deck.element.xpath("p:sldMasterIdLst")[0].addnext(parse_xml(master_list))
    deck.save(buffer := io.BytesIO())
    return repack_archive(buffer.getvalue(), lambda _, content: content, zipfile.ZIP_DEFLATED)


def repack_archive(
    archive: bytes, transform: Callable[[str, bytes], bytes], compression: int
) -> bytes:
    """Copy the zip `archive`, applying `transform` to each member and resetting its timestamp."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), transform(name, source.read(name)), compression)
    return buffer.getvalue()
