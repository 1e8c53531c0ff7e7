// Gets the verified module that a game is replayed with, or says why there is none.

import {
  type AtHand,
  statusInWords,
  type VerifyOptions,
  type VerifyResult,
  verifyAndLoad,
} from '../../client/rules/check.js';
import { Failure } from '../../shared/failure.js';
import { notesOnWork } from '../../shared/module/checks.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { EventReference } from '../../shared/nostr/identifiers.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { printable } from '../../shared/printable.js';
import { Sifter } from '../../shared/session/sifter.js';
import { Damaged, type EventSource } from '../../shared/session/source.js';

export interface VerifiedModule {
  bytes: Uint8Array;
  digest: string;
  event: NostrEvent;
  notes: string[];
}

const MAX_PLACES_NAMED = 3;

export function failureOf(result: VerifyResult): Failure {
  const { id, status, checks, passedOver } = result;
  const last = checks.at(-1);
  if (status === 'non-conforming' || last?.name === 'abi') {
    const kind = status === 'non-conforming' ? 'failed' : 'unavailable';
    return new Failure(kind, `the Rule System ${id} is ${statusInWords(result)}: ${last?.detail}`);
  }
  const what = `${last?.name === 'module' ? 'the module of ' : ''}the Rule System ${id}`;
  const places = passedOver
    .slice(0, MAX_PLACES_NAMED)
    .map(({ url, reason }) => ` (${printable(url, 160)}: ${printable(reason, 160)})`);
  return new Failure(
    'unavailable',
    `${what} was not found${places.join('')}; name a --relay or a --cache that has it`,
  );
}

/** A false copy of the Rule System hides no move, and the cache or a relay may have the true one. */
export function ruleSystemIn(
  source: EventSource,
  id: string,
  check: SignatureCheck,
): Promise<NostrEvent | undefined> {
  return new Sifter(source, check).find(id).catch((error: unknown) => {
    if (error instanceof Damaged) return undefined;
    throw error;
  });
}

/** The module of a Rule System that `verify` passes, but for its work. */
export async function verifiedModule(
  reference: EventReference,
  options: Omit<VerifyOptions, 'id'>,
  atHand: AtHand,
): Promise<VerifiedModule> {
  const { result, bytes } = await verifyAndLoad(reference, options, atHand, 0);
  if (result.status !== 'verified' || !bytes || !result.digest || !result.event) throw failureOf(result);
  return { bytes, digest: result.digest, event: result.event, notes: notesOnWork(result.event) };
}
