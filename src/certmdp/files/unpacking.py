"""Compressed files, and the limit on what they may unpack to."""

import gzip
import io
import lzma
import zipfile
import zlib
from typing import IO, cast

from certmdp.errors import InputError

MOST_UNPACKED_BYTES = 32 * 2**30  # six times the text of 100 million transitions
MOST_EXPANSION = 500  # real data shrink far less, so a bomb shows itself early
HARMLESS_BYTES = 2**28  # any expansion is fine up to here
# What zipfile raises for bad bytes, a password, or a method that it lacks.
BAD_ZIP = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError)
_MOST_KEPT_BYTES = 2**26  # past this size a file is measured first, and so unpacked twice
_CHUNK_BYTES = 2**20
_GZIP = b"\x1f\x8b"
_XZ = b"\xfd7zXZ\0"


def check_unpacked_size(
    name: str,
    size: int,
    packed_size: int,
    remedy: str = "If you trust it, unpack it yourself and read the uncompressed file.",
) -> None:
    if size > min(MOST_UNPACKED_BYTES, max(HARMLESS_BYTES, MOST_EXPANSION * packed_size)):
        raise InputError(
            f"{name} unpacks to more than {MOST_UNPACKED_BYTES / 2**30:g} GiB, or to over "
            f"{MOST_EXPANSION} times its size. {remedy}"
        )


def opened_zip(name: str, data: bytes, remedy: str) -> zipfile.ZipFile:
    """Open a zip archive, unless its directory announces too much. No member yields more."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    size = sum(member.file_size for member in archive.infolist())
    if size > len(data):  # even uncompressed members may, if they overlap
        check_unpacked_size(name, size, len(data), remedy)
    return archive


def unpacked(name: str, file: IO[bytes]) -> IO[bytes]:
    """Return the contents of a seekable file, unpacked if they are gzip or xz."""
    signature = file.read(len(_XZ))
    file.seek(0)
    if not signature.startswith((_GZIP, _XZ)):
        return file
    try:
        stream = gzip.open(file) if signature.startswith(_GZIP) else lzma.open(file)  # noqa: SIM115
        head = stream.read(_MOST_KEPT_BYTES)
        check_unpacked_size(name, stream.tell(), file.tell())
        while stream.read(_CHUNK_BYTES):
            check_unpacked_size(name, stream.tell(), file.tell())
        if stream.tell() == len(head):
            return io.BytesIO(head)
        stream.seek(0)
        return cast(IO[bytes], stream)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise damaged(name, error) from None


def damaged(name: str, reason: object) -> InputError:
    """Return the refusal of a binary file, which nobody can mend by hand."""
    return InputError(f"{name} is damaged or cut off: {reason}. Get a whole copy, or export anew.")
