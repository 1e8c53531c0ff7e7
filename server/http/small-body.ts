import type { HttpBindings } from '@hono/node-server';

/** A request's whole body, or nothing once it passes `maxBytes`. The socket stays open for the refusal. */
export async function readSmallBody(
  { incoming, outgoing }: HttpBindings,
  maxBytes: number,
): Promise<Buffer | undefined> {
  if (incoming.headers.expect) outgoing.writeContinue();
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming.iterator({ destroyOnReturn: false })) {
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
