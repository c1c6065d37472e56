"""Writes TensorFlow checkpoints, so that tests can create modified or inconsistent ones."""

from ptrgen.checkpoints.importers.tensorflow_reader import compute_masked_crc32c

FLOAT, INTEGER = 1, 3


def encode_varint(number):
    return (
        bytes([number])
        if number < 128
        else bytes([number % 128 + 128]) + encode_varint(number // 128)
    )


def encode_entry(shape, offset, size, checksum, dtype=FLOAT):
    axes = b"".join(
        b"\x12" + encode_varint(len(n) + 1) + b"\x08" + n for n in map(encode_varint, shape)
    )
    fields = [
        b"\x08",
        encode_varint(dtype),
        b"\x12",
        encode_varint(len(axes)),
        axes,
        b"\x20",
        encode_varint(offset),
    ]
    return b"".join(
        [*fields, b"\x28", encode_varint(size), b"\x35", checksum.to_bytes(4, "little")]
    )


def encode_block(entries):
    rows = (
        b"\0" + encode_varint(len(key)) + encode_varint(len(value)) + key + value
        for key, value in entries
    )
    return b"".join(rows) + bytes(4) + (1).to_bytes(4, "little")


def encode_table(data_block):
    """Encode a LevelDB table of one `data_block`, with valid checksums whatever its content."""

    def append_trailer(content):
        return content + b"\0" + compute_masked_crc32c(content + b"\0").to_bytes(4, "little")

    index_block = encode_block([(b"\xff", encode_varint(0) + encode_varint(len(data_block)))])
    footer = bytes(2) + encode_varint(len(data_block) + 5) + encode_varint(len(index_block))
    magic = bytes.fromhex("57fb808b247547db")
    return (
        append_trailer(data_block) + append_trailer(index_block) + footer.ljust(40, b"\0") + magic
    )


def encode_index(entries):
    return encode_table(
        encode_block([(b"", b"\x08\x01"), *((n.encode(), e) for n, e in entries.items())])
    )


def write_checkpoint(index_path, tensors):
    entries = {}
    with index_path.with_suffix(".data-00000-of-00001").open("wb") as data:
        for name, tensor in sorted(tensors.items()):
            content = tensor.numpy().tobytes()
            dtype = FLOAT if tensor.is_floating_point() else INTEGER
            offset_and_size = data.tell(), len(content)
            entries[name] = encode_entry(
                tensor.shape, *offset_and_size, compute_masked_crc32c(content), dtype
            )
            data.write(content)
    index_path.write_bytes(encode_index(entries))
