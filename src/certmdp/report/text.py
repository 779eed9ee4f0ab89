"""Users' text, made safe to show."""


def plain(text: object) -> str:
    """Return text with its control characters spelled out, so that a terminal cannot obey them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def short(label: object, longest: int = 40) -> str:
    """Return a label as plain text. A long one loses its middle, since labels differ at an end."""
    text = plain(label)
    half = (longest - 3) // 2
    return text if len(text) <= longest else f"{text[:half]}...{text[-half:]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
