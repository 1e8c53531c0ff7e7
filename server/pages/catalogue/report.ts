// The page of the test report that a publisher keeps beside a module.

import { html } from 'hono/html';
import * as v from 'valibot';
import { type CheckOutcome, OUTCOMES, REPORT_FORMAT } from '../../../publisher/inspect/report.js';
import { parseJson } from '../../../shared/json.js';
import { counted, formatBytes, printable } from '../../../shared/printable.js';
import { readAtMost } from '../../../shared/read-at-most.js';
import { absenceText, heading, table } from '../fragments.js';
import type { Html, Page } from '../layout.js';
import { holdingOf } from '../reading.js';
import { link, PageRefusal, type Visit } from '../visit.js';
import { requireRuleSystem } from './rule-system.js';
import { labelOf, storedRuleSystem } from './rule-system-cards.js';

/** It is a stranger's JSON, parsed on the thread that times moves. */
const MAX_SHOWN_BYTES = 256 * 1024;
const MAX_ROWS = 100;

const few = <T extends v.GenericSchema>(item: T): v.GenericSchema<unknown[], v.InferOutput<T>[]> =>
  v.pipe(v.array(v.unknown()), v.maxLength(MAX_ROWS), v.array(item));

const SHOWN = v.object({
  format: v.literal(REPORT_FORMAT),
  status: v.picklist(OUTCOMES),
  digest: v.string(),
  engines: few(v.string()),
  games: v.number(),
  plies: v.number(),
  checks: few(v.object({ name: v.string(), outcome: v.picklist(OUTCOMES), detail: v.string() })),
  vectors: few(v.object({ name: v.string(), vectors: v.number(), passed: v.number() })),
});

function badge(outcome: CheckOutcome): Html {
  const [tone, word] = {
    passed: ['good', 'Passed'],
    failed: ['bad', 'Failed'],
    unknown: ['warn', 'Not checked'],
  }[outcome];
  return html`<span class="badge ${tone}">${word}</span>`;
}

function findings(bytes: Uint8Array | undefined, module: string): Html {
  if (!bytes)
    return html`<p class="notice">It is over ${formatBytes(MAX_SHOWN_BYTES)}, which is too long for a page.</p>`;
  const parsed = v.safeParse(SHOWN, parseJson(new TextDecoder().decode(bytes)), { abortEarly: true });
  if (!parsed.success)
    return html`<p class="notice warn">It is not in the form that <code>rulekeep inspect</code> writes.</p>`;
  const { status, digest, engines, games, plies, checks, vectors } = parsed.output;
  if (digest !== module)
    return html`<p class="notice bad">It is about another module than this Rule System names.</p>`;
  const checkRows = checks.map(({ name, outcome, detail }) => [
    html`<strong>${printable(name, 64)}</strong>: ${printable(detail)}`,
    badge(outcome),
  ]);
  const vectorRows = vectors.map((file) => [printable(file.name, 64), `${file.passed} of ${file.vectors}`]);
  return html`<p>${badge(status)} ${counted(games, 'game')} and ${counted(plies, 'move')} were played, on ${printable(engines.join(', '))}.</p>
${table('Checks', ['Check', 'Outcome'], checkRows)}
${vectors.length > 0 ? table('Test vectors', ['Test vectors', 'Passed'], vectorRows) : ''}`;
}

export async function reportPage(visit: Visit, id: string): Promise<Page> {
  const event = await requireRuleSystem(visit, id);
  const { report, digest } = storedRuleSystem(event);
  if (!report) throw new PageRefusal(404, 'No report', 'This Rule System names no test report.');
  const { state } = await holdingOf(visit, report.digest, true);
  if (state !== 'held') {
    throw new PageRefusal(state === 'withheld' ? 451 : 404, 'No report', absenceText(state, 'report'));
  }
  const bytes = await readAtMost(visit.parts.stores.blobs.read(report.digest), MAX_SHOWN_BYTES);
  const lead = html`What the publisher of <a href="${link(visit, `/rules/${id}`)}"><bdi>${labelOf(event)}</bdi></a> says of its module. This server has not run these tests.`;
  const body = html`${heading('Test report', lead)}<div class="stack">${findings(bytes, digest)}
<p><a href="${link(visit, `/${report.digest}`)}">The whole report, as it was published</a></p></div>`;
  return { title: 'Test report', section: '/', body };
}
