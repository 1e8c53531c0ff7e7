// The front page of a server that runs no relay.

import { html } from 'hono/html';
import { counted, formatBytes } from '../../../shared/printable.js';
import { command, heading } from '../fragments.js';
import type { Page } from '../layout.js';
import type { Visit } from '../visit.js';

export async function blobStorePage(visit: Visit): Promise<Page> {
  const { parts, origin } = visit;
  const { blobs, bytes } = await parts.stores.blobs.totals();
  const lead = 'This server keeps modules by their SHA-256. The Rule Systems that name them are on a relay.';
  const body = html`${heading('Blob store', lead)}<section class="card empty">
<h2>${blobs === 0 ? 'No blobs yet' : `${counted(blobs, 'blob')}, ${formatBytes(bytes)}`}</h2>
<p>A blob is at <code>${origin}/SHA256</code>. To publish a module with a key that may upload here:</p>
${command(visit, 'publish', 'game.wasm', '--relay', 'RELAY_URL', '--server', origin, '--key', 'my.key')}
</section>`;
  return { title: 'Blob store', section: '/', body };
}
