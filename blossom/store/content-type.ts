// Tells a blob's type from its first bytes.

import { decoderFor } from '../../disk/user-text.js';

export const WASM_TYPE = 'application/wasm';
const TEXT_TYPE = 'text/plain';
const UNKNOWN_TYPE = 'application/octet-stream';
export const SNIFF_BYTES = 4100;

/** Every type that we serve, with its extension. A browser runs none of them as a page or a script. */
const EXTENSIONS: ReadonlyMap<string, string> = new Map([
  [WASM_TYPE, 'wasm'],
  [TEXT_TYPE, 'txt'],
  ['application/gzip', 'gz'],
  ['application/pdf', 'pdf'],
  ['application/x-tar', 'tar'],
  ['application/zip', 'zip'],
  ['application/zstd', 'zst'],
  ['audio/flac', 'flac'],
  ['audio/mpeg', 'mp3'],
  ['audio/ogg', 'ogg'],
  ['audio/wav', 'wav'],
  ['audio/x-m4a', 'm4a'],
  ['font/otf', 'otf'],
  ['font/ttf', 'ttf'],
  ['font/woff', 'woff'],
  ['font/woff2', 'woff2'],
  ['image/apng', 'png'],
  ['image/avif', 'avif'],
  ['image/bmp', 'bmp'],
  ['image/gif', 'gif'],
  ['image/heic', 'heic'],
  ['image/jpeg', 'jpg'],
  ['image/jxl', 'jxl'],
  ['image/png', 'png'],
  ['image/webp', 'webp'],
  ['image/x-icon', 'ico'],
  ['model/gltf-binary', 'glb'],
  ['video/mp4', 'mp4'],
  ['video/ogg', 'ogv'],
  ['video/quicktime', 'mov'],
  ['video/webm', 'webm'],
]);

export function extensionOf(type: string): string {
  return EXTENSIONS.get(type) ?? 'bin';
}

/** The `Content-Type` for a record. The list is applied again, since an index can come from elsewhere. */
export function servedType(type: string): string {
  if (type === TEXT_TYPE) return `${TEXT_TYPE}; charset=utf-8`;
  return EXTENSIONS.has(type) ? type : UNKNOWN_TYPE;
}

/** `Image/PNG; a=b` gives `image/png`. */
export function essenceOf(type: string | undefined): string | undefined {
  return type?.split(';')[0]?.trim().toLowerCase();
}

function isText(head: Buffer): boolean {
  try {
    // Streaming, since the head may end inside a character.
    const text = decoderFor(head, true).decode(head, { stream: true });
    return text !== '' && !/[^\P{Cc}\t\n\f\r]/u.test(text);
  } catch {
    return false;
  }
}

/** The type of anything but a module. HTML, SVG and scripts are plain text here. */
export async function sniffType(head: Buffer): Promise<string> {
  // Text goes first, or a note that begins with "BM" would be a bitmap.
  if (isText(head) && head.toString('latin1', 0, 5) !== '%PDF-') return TEXT_TYPE;
  const { fileTypeFromBuffer } = await import('file-type');
  const type = essenceOf((await fileTypeFromBuffer(head).catch(() => undefined))?.mime);
  return type !== undefined && type !== WASM_TYPE && EXTENSIONS.has(type) ? type : UNKNOWN_TYPE;
}
