// What `verify` checks of a Rule System and its module, in Node and in a browser. The caller fetches both.

import { npubEncode } from 'nostr-tools/nip19';
import { Failure } from '../failure.js';
import type { NostrEvent } from '../nostr/event.js';
import {
  checkProofOfWork,
  committedTarget,
  DEFAULT_MIN_POW_BITS,
  leadingZeroBits,
} from '../nostr/proof-of-work.js';
import { Refusal } from '../nostr/refusal.js';
import { printable } from '../printable.js';
import { type Description, KERNEL_ABI } from './abi.js';
import { OutsideProfile } from './errors.js';
import type { Host } from './host.js';
import { parseRuleSystem, type RuleSystem } from './rule-system.js';
import { type Sandbox, withHost } from './worker.js';

export type CheckName = 'event' | 'publisher' | 'tags' | 'work' | 'module' | 'abi';
export type OnPassed = (check: CheckName, detail: string) => void;

/** A check that did not pass. `failed` rests on proof; what a server or a timeout could cause is `unavailable`. */
export class CheckFailure extends Failure {
  constructor(
    readonly check: CheckName,
    kind: 'failed' | 'unavailable',
    message: string,
  ) {
    super(kind, message);
  }
}

interface RuleSystemCheck {
  /** The keys that count. Any does, if there are none. */
  publishers?: readonly string[];
  onPassed?: OnPassed;
  minBits?: number;
}

/** Checks the signer, if one is expected, then the tags and the work of an authentic event. */
export function checkRuleSystem(
  event: NostrEvent,
  { publishers = [], onPassed, minBits = DEFAULT_MIN_POW_BITS }: RuleSystemCheck = {},
): RuleSystem {
  if (publishers.length > 0) {
    if (!publishers.includes(event.pubkey)) {
      const detail = `signed by an unrecognised key, ${npubEncode(event.pubkey)}, not by ${publishers.map(npubEncode).join(' or ')}`;
      throw new CheckFailure('publisher', 'failed', detail);
    }
    onPassed?.('publisher', `signed by ${publishers.length > 1 ? 'an' : 'the'} expected key`);
  }
  const ruleSystem = parseRuleSystem(event);
  if (ruleSystem instanceof Refusal) throw new CheckFailure('tags', 'failed', ruleSystem.reason);
  onPassed?.('tags', `game ${ruleSystem.game}, module ${ruleSystem.digest}`);
  const tooLittle = checkProofOfWork(event, minBits);
  if (tooLittle) throw new CheckFailure('work', 'failed', tooLittle.reason);
  onPassed?.('work', `${leadingZeroBits(event.id)} bits, committed to ${committedTarget(event)}`);
  return ruleSystem;
}

/** Sashité's client plays under a Rule System of any work, so a replay asks for none and only notes the lack. */
export function notesOnWork(ruleSystem: NostrEvent): string[] {
  if (!checkProofOfWork(ruleSystem, DEFAULT_MIN_POW_BITS)) return [];
  const lack = `the Rule System lacks the ${DEFAULT_MIN_POW_BITS} bits of work that verify asks for`;
  return [`${lack}, which has no bearing on the verdict`];
}

/** A `breach` is proof that the bytes are no module of `KERNEL_ABI`. */
export type ModuleIdentity = { game: string; description: Description } | { breach: string };

function otherAbi(operation: string, abi: string): ModuleIdentity {
  return { breach: `the module's ${operation} names the ABI "${printable(abi, 64)}", not ${KERNEL_ABI}` };
}

export async function identifyHost(host: Host): Promise<ModuleIdentity> {
  const abi = await host.abi();
  if (abi !== KERNEL_ABI) return otherAbi('abi()', abi);
  const description = await host.describe();
  return description.abi === KERNEL_ABI
    ? { game: description.game, description }
    : otherAbi('describe', description.abi);
}

/**
 * Checks the profile, then asks the module what it is. If it gives no answer, that throws a `Failure`.
 * Even validation can take gigabytes, so the profile too is checked in the sandbox.
 */
export async function identifyIn(sandbox: Sandbox, bytes: Uint8Array): Promise<ModuleIdentity> {
  return withHost(sandbox, bytes, identifyHost).catch((error: unknown) => {
    if (error instanceof OutsideProfile) return { breach: error.breach };
    throw error;
  });
}

export function checkGame(described: string, claimed: string): void {
  if (described === claimed) return;
  const games = `"${printable(described, 64)}", not "${printable(claimed, 64)}"`;
  throw new CheckFailure('abi', 'failed', `the module says that its game is ${games}`);
}

/** Checks that a module with the right digest keeps the profile, and is of the ABI and game that the tags name. */
export async function checkModule(
  sandbox: Sandbox,
  bytes: Uint8Array,
  { abi, game }: RuleSystem,
): Promise<Description> {
  if (abi !== KERNEL_ABI)
    throw new CheckFailure('abi', 'unavailable', `cannot run ${abi}; only ${KERNEL_ABI} is known`);
  const identity = await identifyIn(sandbox, bytes).catch((error: unknown) => {
    throw error instanceof Failure ? new CheckFailure('abi', 'unavailable', error.message) : error;
  });
  return requireIdentity(identity, game);
}

export function requireIdentity(identity: ModuleIdentity, game: string): Description {
  if ('breach' in identity) throw new CheckFailure('abi', 'failed', identity.breach);
  checkGame(identity.game, game);
  return identity.description;
}
