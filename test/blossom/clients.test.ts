import { BlossomClient } from 'nostr-tools/nipb7';
import { PlainKeySigner } from 'nostr-tools/signer';
import { expect, it } from 'vitest';
import { sha256 } from '../support/events.js';
import { alice, serveBlobs, wasmModule } from './support.js';

it("works with nostr-tools' BlossomClient", async () => {
  const { url } = await serveBlobs();
  const client = new BlossomClient(url, new PlainKeySigner(alice.secretKey));
  const module = wasmModule('a', 300_000);
  const descriptor = await client.uploadBlob(new Blob([module]));
  expect(descriptor).toMatchObject({ sha256: sha256(module), size: module.length, type: 'application/wasm' });
  await client.check(descriptor.sha256);
  expect(sha256(Buffer.from(await client.download(descriptor.sha256)))).toBe(sha256(module));
  expect(await client.list()).toEqual([descriptor]);
  await expect(client.delete(descriptor.sha256)).rejects.toThrow(/append-only/);
});
