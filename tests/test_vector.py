"""SVG and PDF drawings, as editors write them and as they go wrong."""

import base64
import gzip
import http.server
import io
import threading

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scenery import fish_photo

from toonfit import ToonfitError
from toonfit.io.decoders import vector
from toonfit.io.images import read_drawing

RGB = np.array(Image.fromarray(fish_photo(0)).reduce(2))
PHOTO = Image.fromarray(RGB)


def svg(folder, body, size='width="200" height="100"'):
    names = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    (folder / "drawing.svg").write_text(f"<svg {names} {size}>{body}</svg>")
    return read_drawing(folder / "drawing.svg")


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ('width="200" height="100"', (200, 100)),
        ('viewBox="0,0,200,100"', (200, 100)),
        ('width="100%" height="100%" viewBox="0 0 200 100"', (200, 100)),
        ('width="50.8mm" height="1in" viewBox="0 0 200 100"', (192, 96)),
        ('width="2e6" viewBox="0 0 200 100"', (2_000_000, 1_000_000)),
    ],
)
def test_an_svg_has_the_size_that_it_states(tmp_path, size, expected):
    drawing = svg(tmp_path, '<rect width="100" height="100"/>', size)
    assert (drawing.width, drawing.height) == expected
    assert drawing.pixels.shape == (512, 1024, 4)
    assert drawing.pixels[:, :510, 3].all() and not drawing.pixels[:, 514:, 3].any()


def test_an_svg_without_size_or_namespace_or_with_entities_is_drawn(tmp_path):
    markup = '<!DOCTYPE svg [<!ENTITY ink "red">]><svg><circle cx="50" cy="50" r="50" fill="&ink;"/></svg>'
    (tmp_path / "bare.svg").write_text(markup)
    drawing = read_drawing(tmp_path / "bare.svg")
    assert np.mean(drawing.pixels[..., 3] > 0) == pytest.approx(np.pi / 4, abs=0.02)


def test_an_svg_shows_what_it_embeds_and_loads_nothing_else(tmp_path, monkeypatch):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    def shown(link):
        plain = f'<image href="{link}" width="50" height="50"/><image xlink:href="{link}" width="50" height="50"/>'
        filtered = f'<filter id="f"><feImage href="{link}"/></filter><rect width="9" height="9" filter="url(#f)"/>'
        return svg(tmp_path, plain + filtered).pixels[..., 3].any()

    def embedded(kind, data):
        return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"

    monkeypatch.chdir(tmp_path)
    other = tmp_path / "other.png"
    for path in (other, tmp_path / "#other.png"):
        PHOTO.save(path)
    inner = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><image href="{other}"/></svg>'.encode()
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        links = [other, other.name, "#other.png", other.as_uri(), f"http://127.0.0.1:{server.server_port}/a.png"]
        leaks = [link for link in [*links, embedded("svg+xml", inner), embedded("png", inner)] if shown(link)]
        server.shutdown()
    assert not leaks and not asked
    assert shown(embedded("png", other.read_bytes()))


def test_an_svg_cannot_include_a_file_as_an_entity(tmp_path):
    (tmp_path / "part.xml").write_text('<rect width="9" height="9"/>')
    markup = f'<!DOCTYPE svg [<!ENTITY part SYSTEM "{tmp_path}/part.xml">]><svg viewBox="0 0 9 9">&part;</svg>'
    (tmp_path / "a.svg").write_text(markup)
    with pytest.raises(ToonfitError, match=r"a\.svg"):
        read_drawing(tmp_path / "a.svg")


@pytest.mark.parametrize(
    ("attributes", "sheet"),
    [
        ('style="fill: light-dark(rgb(255, 136, 0), rgb(20, 20, 20));"', ""),
        ('style="fill:#f80;fill:color(display-p3 0.9385 0.5562 0.2065);fill-opacity:1;"', ""),
        ('fill="oklch(74.4% 0.181 56.5)"', ""),
        ('fill="rgb(255 136 0 / 100%)"', ""),
        ('style="fill: color-mix(in srgb, red 46.7%, yellow)"', ""),
        ('fill="#f80" style="fill: var(--unset); stroke: none"', ""),
        ('style="fill: var(--unset, light-dark(#f80, var(--dark, #121212)))"', ""),
        (
            'class="a"',
            ":root { --ink: #f80; } .a { fill: var(--ink); } @media print { :root { --ink: #000 } }",
        ),
    ],
)
def test_newer_css_colours_are_those_of_a_browser(tmp_path, attributes, sheet):
    drawing = svg(tmp_path, f'<style>{sheet}</style><rect width="200" height="100" {attributes}/>')
    assert drawing.pixels[50, 50].tolist() == pytest.approx([255, 136, 0, 255], abs=2)


def test_a_notice_for_old_viewers_is_not_drawn(tmp_path):
    test = '<g requiredFeatures="http://www.w3.org/TR/SVG11/feature#Extensibility"/>'
    assert not svg(tmp_path, f'<switch>{test}<rect width="50" height="9"/></switch>').pixels[..., 3].any()


def test_svgz_is_the_same_drawing_and_has_the_same_limit(tmp_path):
    plain = svg(tmp_path, '<circle cx="50" cy="50" r="40" fill="red"/>')
    (tmp_path / "a.svgz").write_bytes(gzip.compress((tmp_path / "drawing.svg").read_bytes()))
    assert (read_drawing(tmp_path / "a.svgz").pixels == plain.pixels).all()
    (tmp_path / "a.svgz").write_bytes(gzip.compress(b" " * (51 << 20), 1))
    with pytest.raises(ToonfitError, match="limit of 50 MB"):
        read_drawing(tmp_path / "a.svgz")


def test_a_pdf_is_its_one_page(tmp_path):
    page = Image.new("RGB", (300, 200), "white")
    ImageDraw.Draw(page).rectangle((0, 0, 149, 199), "red")
    page.save(tmp_path / "a.pdf", save_all=True, append_images=[Image.new("RGB", (50, 50))])
    with pytest.raises(ToonfitError, match="2 pages"):
        read_drawing(tmp_path / "a.pdf")
    page.save(tmp_path / "a.pdf")
    drawing = read_drawing(tmp_path / "a.pdf", 300)
    assert (drawing.width, drawing.height) == (300, 200)
    assert np.abs(drawing.pixels[..., :3].astype(int) - page).mean() < 3
    (tmp_path / "a.pdf").write_bytes(b"%PDF-1.4 and no more")
    with pytest.raises(ToonfitError, match=r"a\.pdf"):
        read_drawing(tmp_path / "a.pdf")


def test_deep_nesting_is_drawn_or_refused_by_name(tmp_path):
    def nested(depth):
        return svg(tmp_path, "<g>" * depth + '<rect width="200" height="100"/>' + "</g>" * depth)

    assert nested(50).pixels[..., 3].all()
    for depth in (300, 100_000):
        try:
            assert nested(depth).pixels[..., 3].all()
        except ToonfitError as error:
            assert "drawing.svg" in str(error)


def test_an_svg_cannot_pass_the_limits_on_time_and_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(vector, "MAX_MEMORY", 100 << 20)
    Image.new("1", (12_000, 12_000)).save(png := io.BytesIO(), "PNG")
    link = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    with pytest.raises(ToonfitError, match=r"drawing\.svg.*memory"):
        svg(tmp_path, f'<image width="9" height="9" href="{link}"/>')
    monkeypatch.setattr(vector, "MAX_CPU_SECONDS", 0.5)
    slow = '<filter id="f"><feMorphology operator="dilate" radius="30"/></filter>'
    with pytest.raises(ToonfitError, match=r"drawing\.svg.*seconds"):
        svg(tmp_path, slow + '<rect width="200" height="100" filter="url(#f)"/>')
