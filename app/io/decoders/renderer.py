"""The child process of `vector`. It imports little, so that it starts at once.

Arguments: the kind of file and the longer side. Input: the file. Output: a line with the stated width and height, and
then a PNG; or, with a status of 1, the reason for refusing.
"""

import io
import sys
import threading

_STACK_BYTES = 128 << 20  # resvg recurses once for each nested group, up to its own limit of 1,024
_RECURSION_LIMIT = 5000


def render_pdf(side: int) -> tuple[bytes, tuple[int, int]]:
    """The only page on white paper as a PNG, and its size in points."""
    import pypdfium2

    document = pypdfium2.PdfDocument(sys.stdin.buffer.read())
    if len(document) > 1:
        raise ValueError(f"it has {len(document)} pages. Save each drawing as a file of its own")
    page = document[0]
    width, height = page.get_size()
    png = io.BytesIO()
    page.render(scale=side / max(width, height)).to_pil().save(png, "PNG", compress_level=1)
    return png.getvalue(), (max(1, round(width)), max(1, round(height)))


def _render(kind: str, side: int, answers: list[tuple[int, bytes]]) -> None:
    try:
        if kind == "pdf":
            png, size = render_pdf(side)
        else:
            from toonfit.io.decoders.svg import render_svg

            png, size = render_svg(sys.stdin.buffer, side)
        answers.append((0, b"%d %d\n" % size + png))
    except RecursionError:
        answers.append((1, b"its elements are nested too deeply"))
    except Exception as error:  # parsers raise nearly every kind on damaged bytes
        answers.append((1, str(error).encode(errors="replace")))


def main() -> int:
    answers: list[tuple[int, bytes]] = []
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    thread = threading.Thread(target=_render, args=(sys.argv[1], int(sys.argv[2]), answers))
    thread.start()
    thread.join()
    status, output = answers[0]
    sys.stdout.buffer.write(output)
    return status


if __name__ == "__main__":
    sys.exit(main())
