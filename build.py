"""Builds the report. `python build.py --help` lists the other commands."""

from cutline.cli import run

if __name__ == "__main__":
    run()
