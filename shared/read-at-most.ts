// Reads streams, in Node and in a browser.

/**
 * All of a stream, or nothing once it passes `maxBytes`. It counts while reading, as a pipe has no size to check
 * first and a header can lie. Each chunk is copied at once, so the source may reuse it.
 */
export async function readAtMost(
  chunks: AsyncIterable<Uint8Array>,
  maxBytes: number,
): Promise<Uint8Array<ArrayBuffer> | undefined> {
  let bytes = new Uint8Array(0);
  let size = 0;
  for await (const chunk of chunks) {
    const end = size + chunk.length;
    if (end > maxBytes) return undefined;
    if (end > bytes.length) {
      const larger = new Uint8Array(Math.min(Math.max(end, 2 * size), maxBytes));
      larger.set(bytes);
      bytes = larger;
    }
    bytes.set(chunk, size);
    size = end;
  }
  return size === bytes.length ? bytes : bytes.slice(0, size);
}

/** Safari cannot iterate a stream. `watch` sees each read, to bound it or to reword its failure. */
export async function* chunksOf(
  stream: ReadableStream<Uint8Array>,
  watch: <T>(read: Promise<T>) => Promise<T> = (read) => read,
): AsyncGenerator<Uint8Array> {
  const reader = stream.getReader();
  try {
    for (let read = await watch(reader.read()); !read.done; read = await watch(reader.read()))
      yield read.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}
