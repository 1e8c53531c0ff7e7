import { Failure } from '../../shared/failure.js';

export function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || (first === 0 && second) ? 'utf-16be' : 'utf-8';
}

/** A text file as editors and PowerShell save it: UTF-8 or UTF-16, with or without a BOM. */
export function decodeText(bytes: Uint8Array, what: string): string {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new Failure('usage', `${what} is neither UTF-8 nor UTF-16 text; save it as UTF-8`);
  }
}
