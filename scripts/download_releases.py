"""Downloads each release of some distributions: `python scripts/download_releases.py FOLDER NAME[>=VERSION]...`

It takes a release's pure wheel, or else its source archive, and runs nothing from either. `pip download` would build
an old mmcv to read its metadata. A file that FOLDER already holds is kept.
"""

from __future__ import annotations

import argparse
import html
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from urllib.request import urlopen

INDEX = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple")
ARCHIVE = re.compile(r"-(?P<version>\d[\w.]*?)(?:-py[\w.]+-none-any\.whl|\.tar\.gz)$")


def numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def links(requirement: str) -> list[str]:
    """The address of one archive for each release that meets the requirement."""
    name, _, oldest = requirement.partition(">=")
    with urlopen(f"{INDEX.rstrip('/')}/{name}/") as page:
        addresses = [
            urljoin(page.url, html.unescape(link)) for link in re.findall(r'href="(.*?)"', page.read().decode())
        ]
    chosen: dict[str, str] = {}
    for address in addresses:
        archive = ARCHIVE.search(urlsplit(address).path)
        if not archive or numbers(archive["version"]) < numbers(oldest):
            continue
        if archive["version"] not in chosen or archive[0].endswith(".whl"):
            chosen[archive["version"]] = address
    return list(chosen.values())


def download(address: str, folder: Path) -> None:
    file = folder / Path(urlsplit(address).path).name
    if not file.exists():
        with urlopen(address) as response:
            file.write_bytes(response.read())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("requirements", nargs="+")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    addresses = [address for requirement in arguments.requirements for address in links(requirement)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda address: download(address, arguments.folder), addresses))
    print(f"{len(addresses)} releases in {arguments.folder}")
