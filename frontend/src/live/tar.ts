// Reads a ustar archive of regular files. Python's own reader would delay the start by a second.

const BLOCK_SIZE = 512;

export function* readTarFiles(archive: Uint8Array): Generator<[path: string, content: Uint8Array]> {
  const decoder = new TextDecoder();
  let offset = 0;
  const readField = (start: number, length: number) =>
    decoder.decode(archive.subarray(offset + start, offset + start + length)).replace(/\0.*/s, "");
  while (archive[offset]) {
    const path = [readField(345, 155), readField(0, 100)].filter(Boolean).join("/");
    const size = Number.parseInt(readField(124, 12), 8);
    offset += BLOCK_SIZE;
    yield [path, archive.subarray(offset, offset + size)];
    offset += Math.ceil(size / BLOCK_SIZE) * BLOCK_SIZE;
  }
}
