import { TextDecoder } from 'node:util';
import { Failure } from '../../shared/failure.js';

/** For a file that begins so, as editors and PowerShell save it: UTF-8 or UTF-16, with or without a BOM. */
export function decoderFor([first, second]: Uint8Array, options?: { fatal: boolean }): TextDecoder {
  const isLittleEndian = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const isBigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second);
  return new TextDecoder(isLittleEndian ? 'utf-16le' : isBigEndian ? 'utf-16be' : 'utf-8', options);
}

/** A whole file, in which a byte that is no text is the user's mistake. */
export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    return decoderFor(bytes, { fatal: true }).decode(bytes);
  } catch {
    throw new Failure('usage', `${name} is neither UTF-8 nor UTF-16 text; save it as UTF-8`);
  }
}
