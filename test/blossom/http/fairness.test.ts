import { randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { MAX_STREAMED_DOWNLOADS } from '../../../blossom/http/downloads.js';
import { sha256 } from '../../support/events.js';
import { digestOf, PATIENT, rawRequest, serveBlobs, stagedFiles, tokenFor } from '../support.js';

const clientOf = ({ headers }) => String(headers['x-client']);

it('gives a second client an upload place from one that holds them all', async () => {
  const { port, upload, directory } = await serveBlobs({ clientOf, limits: { maxUploads: 3 } });
  const headers = { authorization: tokenFor('a'), 'content-length': 1, 'x-client': 'greedy' };
  for (let held = 0; held < 3; held++) rawRequest(port, 'PUT /upload', headers);
  await expect.poll(() => stagedFiles(directory), PATIENT).toHaveLength(3);
  expect((await upload('more', { 'x-client': 'greedy' })).status).toBe(429);
  expect((await upload('mine', { 'x-client': 'modest' })).status).toBe(201);
  await expect.poll(() => stagedFiles(directory), PATIENT).toHaveLength(2);
});

it('never takes the only place of a client', async () => {
  const { port, upload, directory } = await serveBlobs({ clientOf, limits: { maxUploads: 1 } });
  const first = rawRequest(port, 'PUT /upload', { authorization: tokenFor('a'), 'content-length': 1 });
  await expect.poll(() => stagedFiles(directory), PATIENT).toHaveLength(1);
  expect((await upload('mine', { 'x-client': 'second' })).status).toBe(429);
  first.socket.write('a');
  await first.waitFor(/^HTTP\/1.1 201/);
});

it('gives a second client a download place from one that holds them all', async () => {
  const { port, url, store } = await serveBlobs({ clientOf, limits: { blobCacheBytes: 0 } });
  const bytes = randomBytes(1000);
  await store.put(bytes);
  // Ranges wait on the store here, which holds their places without filling the kernel's buffers.
  let held = 0;
  store.readRange = async function* () {
    held++;
    yield await new Promise(() => {});
  };
  const greedy = { range: 'bytes=0-0', 'x-client': 'greedy' };
  for (let n = 0; n < MAX_STREAMED_DOWNLOADS; n++) rawRequest(port, `GET /${sha256(bytes)}`, greedy);
  await expect.poll(() => held, PATIENT).toBe(MAX_STREAMED_DOWNLOADS);
  expect((await fetch(`${url}/${sha256(bytes)}`, { headers: greedy })).status).toBe(503);
  expect(await digestOf(await fetch(`${url}/${sha256(bytes)}`))).toBe(sha256(bytes));
});
