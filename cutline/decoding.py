"""Character decoding of input files."""

import math

from charset_normalizer import from_bytes

from cutline.errors import InputError

# In order of priority. charset_normalizer's own ranking is unreliable for tables: it classifies
# a short UTF-8 file with "€5" or "Müller" as Windows-1252.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode_text(data: bytes, *, name: str) -> str:
    """Decode `data` and strip any byte order mark. `name` identifies the file in errors."""
    if not (matches := from_bytes(data, cp_isolation=ENCODINGS, threshold=math.inf)):
        raise InputError(t"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    best_match = min(matches, key=lambda match: ENCODINGS.index(match.encoding))
    return str(best_match).removeprefix("\ufeff")
