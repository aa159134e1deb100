"""String subclasses that retain their segments, so that a page can keep amounts on one line."""

from typing import Self


class NonBreakingText(str):
    """An amount that must not contain a line break, such as −$5 or S/800."""


class SegmentedText(str):
    """A string that retains the `pieces` from which it was joined."""

    pieces: tuple[str, ...]

    def __new__(cls, *pieces: str) -> Self:
        text = super().__new__(cls, "".join(pieces))
        text.pieces = pieces
        return text


def join_sentences(*sentences: str) -> SegmentedText:
    """Join the non-empty `sentences` with spaces."""
    return SegmentedText(
        *[piece for sentence in sentences if sentence for piece in (" ", sentence)][1:]
    )
