// Opens a stream of bytes as text, through gzip if need be, and shows its beginning first.

import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { decoderFor, withLineFeeds } from '../../disk/user-text.js';
import { Failure } from '../../shared/failure.js';

export type Bytes = AsyncIterable<Uint8Array>;

export interface OpenText {
  beginning: string;
  /** All of it, with lines that end in LF. A byte that is no text becomes U+FFFD, and so spoils only its own event. */
  parts: AsyncIterable<string>;
}

const BEGINNING_BYTES = 256 * 1024;
/** A first line that is a whole event or frame says enough, and its writer may be waiting for it to be dealt with. */
const WHOLE_FIRST_LINE = /^(\{.*\}|\[".*\])\r?\n/;
/** By the extension that `file-type` gives. Its other findings are passed over, since a text may begin with "BM". */
const PACKINGS: Readonly<Record<string, string>> = {
  gz: 'gzip',
  'tar.gz': 'tar and gzip',
  tar: 'tar',
  zip: 'zip',
  zst: 'zstd',
  xz: 'xz',
  bz2: 'bzip2',
  lz: 'lzip',
  lz4: 'lz4',
  Z: 'compress',
  '7z': '7z',
  rar: 'rar',
};

async function peek(source: Bytes): Promise<{ first: Buffer; isPlain: boolean; all: Bytes }> {
  const iterator = source[Symbol.asyncIterator]();
  const chunks: Uint8Array[] = [];
  let [length, isPlain] = [0, false];
  let fault: unknown;
  try {
    while (length < BEGINNING_BYTES && !isPlain) {
      const { done, value } = await iterator.next();
      if (done) break;
      chunks.push(value);
      length += value.length;
      isPlain = value.includes(0x0a) && WHOLE_FIRST_LINE.test(Buffer.concat(chunks).toString('latin1'));
    }
  } catch (error) {
    // What came before it is still read.
    fault = error;
  }
  async function* all(): Bytes {
    yield* chunks;
    if (fault !== undefined) throw fault;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { first: Buffer.concat(chunks), isPlain, all: all() };
}

async function packingOf(first: Buffer): Promise<string | undefined> {
  const { fileTypeFromBuffer } = await import('file-type');
  return PACKINGS[(await fileTypeFromBuffer(first).catch(() => undefined))?.ext ?? ''];
}

async function* decoded(first: Buffer, all: Bytes): AsyncIterable<string> {
  const decoder = decoderFor(first);
  let afterReturn = false;
  for await (const bytes of all) {
    const text = decoder.decode(bytes, { stream: true });
    if (text === '') continue;
    yield withLineFeeds(text.slice(afterReturn && text[0] === '\n' ? 1 : 0));
    afterReturn = text.endsWith('\r');
  }
  yield decoder.decode();
}

/** Any other packing is refused by its name. The caller closes `source`. */
export async function openText(source: Bytes, name: string, isGunzipped: boolean = false): Promise<OpenText> {
  const { first, isPlain, all } = await peek(source);
  const packing = isPlain ? undefined : await packingOf(first);
  if (packing === 'gzip' && !isGunzipped) {
    // The pipeline hands its error to whoever reads the last stream.
    return openText(
      pipeline(Readable.from(all, { objectMode: false }), createGunzip(), () => {}),
      name,
      true,
    );
  }
  if (packing) {
    throw new Failure(
      'usage',
      `${name} is packed with ${packing}${isGunzipped ? ' and gzip' : ''}; unpack it first`,
    );
  }
  return { beginning: withLineFeeds(decoderFor(first).decode(first)), parts: decoded(first, all) };
}
