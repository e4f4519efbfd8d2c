"""SVG outlines and landmarks, on a page of the upright photo's size."""

from pathlib import Path
from xml.etree.ElementTree import Element

from toonfit.exports.dataset import Dataset, Photo
from toonfit.exports.markup import add, write_xml
from toonfit.exports.naming import nested_names

_LINE = 1 / 400  # of the photo's longer side


def write(dataset: Dataset, folder: Path) -> None:
    names = nested_names(dataset.counts, ".svg")
    dataset.write_each(lambda photo: write_xml(folder / names[photo.name], _drawing(photo)))


def _drawing(photo: Photo) -> Element:
    (width, height), line = photo.size, round(max(photo.size) * _LINE, 2)
    page = {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    root = Element("svg", page, xmlns="http://www.w3.org/2000/svg")
    add(root, "title", photo.name)
    for specimen in photo.specimens:
        group = add(root, "g", id=f"object-{specimen.number}")
        add(group, "title", specimen.category.label)
        if specimen.predicted_class:
            add(group, "desc", specimen.predicted_class)
        path = "".join(f"M{' '.join(f'{x:.2f},{y:.2f}' for x, y in ring.tolist())}Z" for ring in specimen.rings)
        add(group, "path", d=path, fill="#ddd", fill_rule="evenodd", stroke="black", stroke_width=line)
        for name, (x, y), seen in zip(
            specimen.category.names, specimen.landmarks.tolist(), specimen.visibility, strict=True
        ):
            if seen:
                paint = {"fill": "red" if seen == 2 else "none", "stroke": "red", "stroke_width": line / 2}
                add(add(group, "circle", cx=f"{x:.2f}", cy=f"{y:.2f}", r=2 * line, **paint), "title", name)
    return root
