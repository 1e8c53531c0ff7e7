import { Actions, createMirrorAuth, createUploadAuth } from 'blossom-client-sdk';
import { BlossomClient } from 'nostr-tools/nipb7';
import { PlainKeySigner } from 'nostr-tools/signer';
import { expect, it } from 'vitest';
import { sha256, sign } from '../../support/events.js';
import { alice, collect, digestOf, fetchFromLoopback, serveBlobs, wasmModule } from '../support.js';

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

it('works with blossom-client-sdk, which signs only after a 401', async () => {
  const [first, second] = [await serveBlobs(), await serveBlobs({ fetchUrl: fetchFromLoopback })];
  const signer = async (draft) => sign(alice, draft);
  const descriptors = [];
  for (const label of ['a', 'b', 'c']) {
    const blob = new Blob([wasmModule(label)], { type: 'application/wasm' });
    descriptors.push(
      await Actions.uploadBlob(first.url, blob, {
        onAuth: (server, digest) => createUploadAuth(signer, digest, { servers: [server] }),
      }),
    );
  }
  const pages = await collect(Actions.iterateBlobs(first.url, alice.pubkey, { limit: 2 }));
  expect(pages.map((page) => page.length)).toEqual([2, 1]);
  expect(new Set(pages.flat())).toEqual(new Set(descriptors));

  const digest = sha256(wasmModule('a'));
  expect(await Actions.hasBlob(second.url, digest)).toBe(false);
  await Actions.mirrorBlob(second.url, descriptors[0], { onAuth: () => createMirrorAuth(signer, digest) });
  expect(await Actions.hasBlob(second.url, digest)).toBe(true);
  expect(await digestOf(await Actions.downloadBlob(second.url, digest))).toBe(digest);
});
