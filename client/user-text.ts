import { TextDecoder } from 'node:util';
import { Failure } from '../shared/failure.js';

const SAMPLED_UNITS = 16;

/** Without a BOM, UTF-16 shows in the zero bytes of its ASCII. Most units must agree, since one NUL may be damage. */
function encodingOf(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  let [units, little, big] = [0, 0, 0];
  for (let at = 0; at + 1 < bytes.length && units < SAMPLED_UNITS; at += 2) {
    if (bytes[at] === 0 && bytes[at + 1] === 0) continue;
    units++;
    if (bytes[at + 1] === 0) little++;
    if (bytes[at] === 0) big++;
  }
  return little > units / 2 ? 'utf-16le' : big > units / 2 ? 'utf-16be' : 'utf-8';
}

/** For a file that begins so, as editors and PowerShell save it: UTF-8 or UTF-16, with or without a BOM. */
export function decoderFor(beginning: Uint8Array, options?: { fatal: boolean }): TextDecoder {
  return new TextDecoder(encodingOf(beginning), options);
}

/** A whole file, in which a byte that is no text is the user's mistake. */
export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    return decoderFor(bytes, { fatal: true }).decode(bytes);
  } catch {
    throw new Failure('usage', `${name} is neither UTF-8 nor UTF-16 text; save it as UTF-8`);
  }
}
