// Makes the WebSocket frames that the relay sends.

import type { WireText } from '../wire-text.js';

/** The first byte of a whole text message (RFC 6455, section 5.2). */
const FINAL_TEXT = 0x81;

/** A server's frame. `ws` would make two writes of each, which costs more than all the rest of a delivery. */
export function textFrame(payload: WireText): string {
  const size = payload.length;
  if (size < 126) return String.fromCharCode(FINAL_TEXT, size) + payload;
  if (size < 65_536) return String.fromCharCode(FINAL_TEXT, 126, size >> 8, size & 255) + payload;
  const lastBytes = [24, 16, 8, 0].map((shift) => (size >>> shift) & 255);
  return String.fromCharCode(FINAL_TEXT, 127, 0, 0, 0, 0, ...lastBytes) + payload;
}
