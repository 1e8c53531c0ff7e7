// UTF-8 held as one byte in each character. Joining such strings costs no buffer and no further encoding, and
// they are read and written as Latin-1.

export type WireText = string & { readonly isUtf8: true };

export function toWire(text: string): WireText {
  return (Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString('latin1')) as WireText;
}

export function fromWire(text: WireText): string {
  return Buffer.from(text, 'latin1').toString();
}
