// Finds the modules that a source has lost, or serves with other bytes. Only a download shows that, so each pass takes a
// few, and the next goes on from there.

import { findServing, moduleUrlAt, type PassedOver } from '../../client/rules/module-sources.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { MIB } from '../../shared/limit.js';
import { fetchOptionsOf } from '../settings.js';
import type { Source } from '../source/source.js';
import { openAlarms, readSourceRecord, type SourceFinding } from './alarms.js';
import { enterWithheld } from './withheld.js';

/** For one pass. A loss is seldom alone, so a module that is found lost does not count. */
const MAX_MODULES = 32;
const MAX_BYTES = 8 * MIB;
const MAX_FAILURES = 4;
const AT_ONCE = 4;
/** 451 is the proper status, but any refusal that is not for the moment comes to the same. */
const REFUSED = /^HTTP 4(?!08|29)/;

/** Any other answer, such as that the server is busy or withholds the module, is no finding. */
function faultIn({ outcome, reason }: PassedOver): string | undefined {
  if (outcome === 'wrong') return reason.replace(/^it sent/, 'the source serves');
  // The second is how a rulekeep server owns up to a loss.
  const isLost = outcome === 'absent' || /^HTTP 503: the bytes of blob/.test(reason);
  return isLost ? `the source has lost it (${reason})` : undefined;
}

/** `named` are the modules of the source's Rule Systems. One that came from another server may be at the source too. */
export async function watchModules(source: Source, named: Iterable<string>): Promise<void> {
  const { watch, store, settings, address, ledger } = source;
  const shown = watch.shown.modules;
  const record = await readSourceRecord(store.log, address);
  const { lastModule = '' } = record ?? {};
  const all = [...new Set([...named, ...shown.notAddedAgain()])].sort();
  const inTurn = [...all.filter((one) => one > lastModule), ...all.filter((one) => one <= lastModule)];
  const alarmed = openAlarms(record).flatMap(({ what, id }) => (what === 'module' ? id : []));
  const withheld = new Set(record?.withheld?.module);
  /** Each pass asks for these, beside those whose turn it is. */
  const always = new Set([...alarmed, ...withheld]);
  const findings: SourceFinding[] = [];
  const served = new Set<string>();
  const used = { modules: 0, bytes: 0, failures: 0, last: lastModule };

  const look = async (digest: string): Promise<void> => {
    const isSpent = used.modules >= MAX_MODULES || used.bytes >= MAX_BYTES;
    if (used.failures >= MAX_FAILURES || (isSpent && !always.has(digest))) return;
    if (!always.has(digest)) used.last = digest;
    const held = await store.blobs.stat(digest);
    if (!held) return;
    const url = moduleUrlAt(address, digest) as string;
    const options = { ...fetchOptionsOf(settings), maxBytes: settings.maxModuleBytes };
    const [place] = (await findServing(digest, [url], options)).passedOver;
    const reason = place && shown.has(digest) ? faultIn(place) : undefined;
    if (!place || reason !== undefined) withheld.delete(digest);
    if (reason !== undefined) return void findings.push({ what: 'module', id: digest, reason });
    if (!always.has(digest)) [used.modules, used.bytes] = [used.modules + 1, used.bytes + held.size];
    if (!place) {
      served.add(digest);
      shown.add(digest);
    } else if (REFUSED.test(place.reason)) {
      if (shown.has(digest)) withheld.add(digest);
    } else if (place.outcome === 'failed') {
      used.failures++;
      if (shown.has(digest))
        ledger.note(`${address} could not be asked for its module ${digest}: ${place.reason}`);
    }
  };
  await forEachAtOnce(new Set([...always, ...inTurn]), AT_ONCE, look);
  await enterWithheld(source, 'module', [...withheld]);
  await watch.enter(findings, ({ what, id }) => what === 'module' && served.has(id));
  await watch.change((changed) => {
    changed.lastModule = used.last;
  });
}
