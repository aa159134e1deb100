import io
import zipfile

import pptx
import pytest
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Inches

SECTION_LIST_XML = """<p:extLst {}><p:ext uri="{{521415D9-36F7-43E2-AB2F-B90AF26B5E84}}">
<p14:sectionLst xmlns:p14="http://schemas.microsoft.com/office/powerpoint/2010/main">
<p14:section name="Secret plans" id="{{11111111-1111-1111-1111-111111111111}}">
<p14:sldIdLst><p14:sldId id="256"/></p14:sldIdLst></p14:section>
</p14:sectionLst></p:ext></p:extLst>"""


@pytest.fixture(scope="session")
def render_deck():
    return lambda report: pptx.Presentation(
        io.BytesIO(report.render_files(["pptx"])[0]["slides.pptx"])
    )


@pytest.fixture(scope="session")
def write_company_template():
    """Return a function that writes a 4:3 deck with one slide; a .potx is dark and 16:9."""

    def write_template(path):
        deck = pptx.Presentation()
        deck.core_properties.title = "Secret plans"
        slide = deck.slides.add_slide(deck.slide_layouts[0])
        slide.shapes.title.text = slide.notes_slide.notes_text_frame.text = "Secret plans"
        deck.part.part_related_by(RELATIONSHIP_TYPE.VIEW_PROPS).relate_to(
            slide.part, RELATIONSHIP_TYPE.SLIDE
        )
        deck.element.append(parse_xml(SECTION_LIST_XML.format(nsdecls("p"))))
        deck.slide_layouts[1].name = "Título y objetos"
        if path.suffix == ".potx":
            del deck.slide_layouts[1].placeholders[1].element.ph.attrib["idx"]  # as in LibreOffice
            deck.slide_height = Inches(5.625)
            for shape in deck.slide_master.placeholders:
                shape.top, shape.height = shape.top * 3 // 4, shape.height * 3 // 4
            deck.slide_master.element.xpath("p:clrMap")[0].attrib.update(
                {"bg1": "dk1", "tx1": "lt1"}
            )
        deck.save(buffer := io.BytesIO())
        content_type = b"template.main" if path.suffix == ".potx" else b"presentation.main"
        with zipfile.ZipFile(buffer) as source, zipfile.ZipFile(path, "w") as target:
            for name in source.namelist():
                target.writestr(name, source.read(name).replace(b"presentation.main", content_type))
        return path

    return write_template
