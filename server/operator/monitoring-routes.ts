// Answers health probes, and serves the metrics.

import { counted } from '../../shared/printable.js';
import type { App, BackendParts } from '../parts.js';
import { renderMetrics } from './metrics.js';
import { moduleCensus } from './module-census.js';

const UNCACHED: Readonly<Record<string, string>> = { 'Cache-Control': 'no-store' };

export const MONITORING_PATHS: readonly string[] = ['/healthz', '/readyz', '/metrics'];

export function addMonitoringRoutes(parts: BackendParts, app: App): void {
  const census = moduleCensus(parts);
  app.get('/healthz', ({ text }) => text('ok\n', 200, UNCACHED));
  app.get('/readyz', async ({ text }) => {
    const fault = await parts.readiness();
    // The rest is still served, and in a cluster every node has the same losses.
    const { events, otherEvents, blobs } = parts.stores.account.losses.counts();
    const losses = events + otherEvents + blobs;
    const ready =
      losses === 0
        ? 'ready'
        : `ready, with ${counted(losses, 'loss', 'losses')} on record; run "rulekeep check"`;
    return text(`${fault ?? ready}\n`, fault === undefined ? 200 : 503, UNCACHED);
  });
  app.get('/metrics', async ({ body }) =>
    body(await renderMetrics(parts, parts.options.only ? undefined : await census()), 200, {
      ...UNCACHED,
      'Content-Type': 'text/plain; version=0.0.4; charset=utf-8',
    }),
  );
}
