"""Converts a file from torch.export.save into a header for a model file, and a safetensors file of its weights."""

import argparse
import sys
from pathlib import Path

from ._errors import ConversionError
from ._saved import convert_saved


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m nncc.torch", description=__doc__)
    parser.add_argument("export", type=Path, metavar="MODEL.pt2")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.h", help="default: MODEL.h, in the current folder")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="default: the header's name, with .safetensors")
    parser.add_argument("--no-check", action="store_true", help="do not compare the result with PyTorch")
    options = parser.parse_args()
    header = options.output or Path(f"{options.export.stem}.h")
    try:
        notes = convert_saved(options.export, header, options.weights, not options.no_check)
    except (ConversionError, OSError) as error:
        print(f"nncc.torch: error: {error}", file=sys.stderr)
        return 1
    for note in notes:
        print(f"nncc.torch: note: {note}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
