"""Streams the XML members of a workbook, so that memory use does not grow with the sheet."""

from __future__ import annotations

from functools import lru_cache, partial
from itertools import chain
from typing import Collection, Iterator
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser
from zipfile import ZipFile

_CHUNK_BYTES = 2**16
_MAX_ELEMENT_MB = 16


def read_elements(archive: ZipFile, member: str, local_names: Collection[str]) -> Iterator[Element]:
    """Yield the elements of `member` that have one of `local_names`, in document order.

    If such an element contains others, only its attributes are complete.
    """
    builder = TreeBuilder()
    root, parser = builder.start("", {}), XMLParser(target=builder)  # walking the tree is faster than parser events
    is_requested = lru_cache(maxsize=None)(lambda tag: strip_namespace(tag) in local_names)
    visited: set[Element] = set()
    pending, pending_bytes = None, 0  # an element may be incomplete until the next one starts
    for chunk in chain(read_chunks(archive, member), [b""]):
        if chunk:
            parser.feed(chunk)
        else:
            parser.close()  # flushes the elements that the parser has buffered
        elements = [element for element in root.iter() if is_requested(element.tag)]
        for element in elements:
            if element not in visited:
                if pending is not None:
                    yield pending
                pending, pending_bytes = element, 0
        visited = set(elements)
        if _prune_tree(root, pending):
            pending_bytes += len(chunk)
        if pending_bytes > _MAX_ELEMENT_MB * 2**20:
            raise ValueError(f"{member} has a row of over {_MAX_ELEMENT_MB} MB")
    if pending is not None:
        yield pending


def read_chunks(archive: ZipFile, member: str) -> Iterator[bytes]:
    with archive.open(member) as file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")


def strip_namespace(tag: str) -> str:
    return tag.rpartition("}")[2]


def _prune_tree(node: Element | None, pending: Element | None) -> bool:
    """Delete the completed subtrees of `node`, and return whether `pending` is still on its last branch."""
    while node is not None and node is not pending:
        del node[:-1]
        node = next(iter(node), None)
    return node is not None
