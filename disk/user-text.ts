// Turns the bytes of a user's file into text: UTF-8, unless a byte order mark says UTF-16.

import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { Failure } from '../shared/failure.js';

/** For a file that begins so. It drops the mark. */
export function decoderFor(beginning: Uint8Array, fatal: boolean = false): InstanceType<typeof TextDecoder> {
  return new TextDecoder(getBOMEncoding(beginning) ?? 'utf-8', { fatal });
}

/** The text of a whole file, or undefined if it is none. No text holds a NUL. */
export function textOf(bytes: Uint8Array): string | undefined {
  try {
    const text = decoderFor(bytes, true).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}

export function notText(name: string): Failure {
  return new Failure(
    'usage',
    `${name} is not text in UTF-8, or in UTF-16 with a byte order mark; save it as UTF-8`,
  );
}

export function decodeText(bytes: Uint8Array, name: string): string {
  const text = textOf(bytes);
  if (text === undefined) throw notText(name);
  return text;
}

export const withLineFeeds = (text: string): string => text.replace(/\r\n?/g, '\n');
