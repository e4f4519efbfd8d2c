"""Rewriting the CSS of an SVG in the older syntax that resvg knows. What resvg cannot parse, it paints black."""

import re
from collections.abc import Mapping
from xml.etree.ElementTree import Element

_PAINTS = ("fill", "stroke", "color", "stop-color", "flood-color")
_VARIABLE = re.compile(r"(--[\w-]+)\s*:([^;{}]*)")
_DECLARATION = re.compile(r"(?<![\w-])[\w-]+\s*:[^;{}]*")
# rgb() and hsl() with commas are the old syntax, and stay as they are.
_NEWER = re.compile(
    r"(?<![\w-])(var|light-dark|color-mix|color|(?:ok)?l(?:ab|ch)|hwb|(?:rgb|hsl)a?(?=\([^,)]*\)))\(", re.IGNORECASE
)
_MOST_STEPS = 50  # a variable may be defined by itself


def simplify_css(root: Element) -> None:
    """Resolve variables, light-dark() and CSS Color 4 colours in place, as a browser does in its light scheme."""
    sheets = [element for element in root.iter() if element.tag.rpartition("}")[2] == "style" and element.text]
    texts = [*(sheet.text or "" for sheet in sheets), *(element.get("style", "") for element in root.iter())]
    # The first definition wins: later ones are nearly always for the dark scheme.
    variables = {found[1]: found[2] for text in reversed(texts) for found in reversed([*_VARIABLE.finditer(text)])}
    for sheet in sheets:
        sheet.text = _declarations(sheet.text or "", variables)
    for element in root.iter():
        if style := element.get("style"):
            element.set("style", _declarations(style, variables | dict(_VARIABLE.findall(style))))
        for key in _PAINTS:
            if paint := _resolved(element.get(key, ""), variables):
                element.set(key, paint)
            else:
                element.attrib.pop(key, None)


def _declarations(css: str, variables: Mapping[str, str]) -> str:
    """A declaration that cannot be resolved is dropped, so that the fallback before it applies."""
    if not _NEWER.search(css):
        return css
    css = _DECLARATION.sub(lambda found: _resolved(found[0], variables), _VARIABLE.sub("", css))
    return re.sub(r"(^|[;{])[\s;]+", r"\1", css)


def _resolved(text: str, variables: Mapping[str, str]) -> str:
    """The text with each newer function replaced by its value, or "" if one has none."""
    for _ in range(_MOST_STEPS):
        if not (call := _NEWER.search(text)):
            return text
        arguments, end = _arguments(text, call.end())
        if not (value := _value(call[1].lower(), arguments, variables)):
            break
        text = text[: call.start()] + value.strip() + text[end:]
    return ""


def _arguments(text: str, start: int) -> tuple[list[str], int]:
    """A function's comma-separated arguments, and the index after its closing bracket."""
    arguments, depth = [""], 0
    for index in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[index], 0)
        if depth < 0:
            return arguments, index + 1
        if text[index] == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += text[index]
    return arguments, len(text)


def _value(function: str, arguments: list[str], variables: Mapping[str, str]) -> str:
    if function == "var":
        return variables.get(arguments[0].strip(), ",".join(arguments[1:]))
    if function == "light-dark":
        return arguments[0]
    from coloraide import Color

    arguments = [_resolved(argument, variables).strip() for argument in arguments]
    try:
        if function == "color-mix":
            space, *parts = arguments
            (first, first_share), (second, second_share) = map(_colour_and_share, parts)
            share = second_share or (1 - first_share if first_share else 0.5)
            colour = Color(first).mix(second, share, space=space.split()[1])
        else:
            colour = Color(f"{function}({','.join(arguments)})")
    except (ValueError, LookupError):
        return ""
    return colour.convert("srgb").to_string(hex=True, fit="clip")


def _colour_and_share(text: str) -> tuple[str, float | None]:
    found = re.fullmatch(r"(.*)\s([\d.]+)%", text)
    return (found[1].strip(), float(found[2]) / 100) if found else (text, None)
