// Puts test vectors to a module.

import { attempt } from '../../client/network/attempt.js';
import { Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import type { Host } from '../../shared/module/host.js';
import { isRecord } from '../../shared/nostr/event.js';
import { counted, printable } from '../../shared/printable.js';
import type { Exchange } from './corpus.js';
import { demandOfModule, type Findings, isTooDeep, outcomeOf, show } from './findings.js';
import type { VectorFileResult } from './report.js';
import { changesBetween } from './revision.js';
import type { VectorFile } from './vector-files.js';

const MAX_FAILURES_LISTED = 20;
const MAX_CHANGES_NAMED = 3;

async function ask(host: Host, exchanges: readonly Exchange[]): Promise<void> {
  for (const { request, expected, view = (whole: unknown): unknown => whole } of exchanges) {
    const text = await host.call(typeof request === 'string' ? request : JSON.stringify(request));
    if (typeof expected === 'string') {
      demandOfModule(
        text === expected,
        () => `expected the bytes ${printable(expected, 300)}, got ${printable(text, 300)}`,
      );
    } else {
      const response = parseJson(text);
      const changes = changesBetween(expected, view(response));
      demandOfModule(changes.length === 0, () => {
        if (!isRecord(response) || 'error' in response || isTooDeep(response)) {
          return `expected ${show(expected)}, got ${printable(text, 300)}`;
        }
        const lines = changes
          .slice(0, MAX_CHANGES_NAMED)
          .map(
            (change) =>
              `${printable(change.path, 80)}: expected ${show(change.old, 120)}, got ${show(change.new, 120)}`,
          );
        return lines.join('; ');
      });
    }
  }
}

export async function runVectors(
  host: Host,
  findings: Findings,
  files: readonly VectorFile[],
): Promise<VectorFileResult[]> {
  const results: VectorFileResult[] = [];
  let [passed, failed] = [0, 0];
  for (const { name, digest, vectors } of files) {
    const result: VectorFileResult = { name, digest, vectors: vectors.length, passed: 0, failures: [] };
    results.push(result);
    for (const { id, exchanges } of vectors) {
      if (findings.isStopped) break;
      const failure = await attempt(ask(host, exchanges));
      if (!(failure instanceof Failure)) result.passed++;
      else if (outcomeOf(failure) === 'unknown') {
        findings.note('vectors', 'unknown', `${failure.message} (${id})`, findings.request);
        findings.isStopped = true;
      } else {
        failed++;
        if (result.failures.length < MAX_FAILURES_LISTED)
          result.failures.push({ id, detail: failure.message });
      }
    }
    passed += result.passed;
  }
  const all = counted(
    files.reduce((sum, { vectors }) => sum + vectors.length, 0),
    'vector',
  );
  if (failed > 0) findings.note('vectors', 'failed', `${failed} of ${all} failed`);
  else if (passed > 0) findings.pass('vectors', `${all} in ${counted(files.length, 'file')} passed`);
  return results;
}
