"""`audioanom download`: a public data set, ready for `data.root`."""

from argparse import ArgumentParser, Namespace

from audioanom.data.catalogue import DATA_SETS
from audioanom.files import typed_path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", choices=DATA_SETS, metavar="NAME", help=", ".join(DATA_SETS))
    parser.add_argument("folder", type=typed_path, metavar="DIR")
    parser.add_argument("--only", metavar="TEXT", help="archives with this in their name: fan")
    parser.add_argument("--mirror", metavar="URL", help="a host with the same paths")


def run(args: Namespace) -> None:
    from audioanom.data.download import download

    download(args.name, args.folder, args.only, args.mirror)
