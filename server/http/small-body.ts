// Reads a request's body into memory, up to a bound.

import type { HttpBindings } from '@hono/node-server';
import { askForBody } from '../../blossom/http/request-body.js';
import { readAtMost } from '../../shared/read-at-most.js';

/** A request's whole body, or nothing once it passes `maxBytes`. The socket stays open for the refusal. */
export function readSmallBody(http: HttpBindings, maxBytes: number): Promise<Uint8Array | undefined> {
  askForBody(http);
  return readAtMost(http.incoming.iterator({ destroyOnReturn: false }), maxBytes);
}
