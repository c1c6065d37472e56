"""Copy a model without its switch, for `ptrgen train --from` to train it without a pointer.

python -m scripts.remove_pointer MODEL.safetensors OUT.safetensors
"""

import sys
from pathlib import Path

from ptrgen.checkpoints import native


def main(input_file: str, output_file: str) -> None:
    checkpoint = native.load(Path(input_file))
    network = checkpoint.network
    network.settings, network.switch = network.settings.model_copy(update={"pointer": False}), None
    native.save(checkpoint, Path(output_file))


if __name__ == "__main__":
    main(*sys.argv[1:])
