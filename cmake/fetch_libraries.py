"""fetch_libraries.py ENVIRONMENT FOLDER: installs the libraries that a conda environment pins."""

import asyncio
import os
import sys
from pathlib import Path

import rattler

HEADING = "# Libraries"

# The program uses those of the user's compiler.
RUNTIMES = {"_openmp_mutex", "libcxx", "libgcc", "libgomp", "libstdcxx"}


def pinned_libraries(environment: str) -> list[str]:
    """The entries from the heading to the next empty line."""
    section = environment.partition(HEADING)[2].partition("\n\n")[0]
    return [line.partition("- ")[2] for line in section.splitlines() if "- " in line]


async def install(libraries: list[str], folder: Path) -> None:
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], libraries, virtual_packages=machine)
    wanted = [package for package in packages if package.name.normalized not in RUNTIMES]
    await rattler.install(wanted, folder, show_progress=False)


def main() -> int:
    environment, folder = map(Path, sys.argv[1:])
    try:
        asyncio.run(install(pinned_libraries(environment.read_text("utf-8")), folder))
    except Exception as error:  # rattler's errors have no base class of their own.
        remedy = "Install them in another way (docs/building.md), and try again."
        print(f"Cannot fetch the libraries from conda-forge: {error}\n{remedy}", flush=True)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # rattler's threads can crash an interpreter that is shutting down.
