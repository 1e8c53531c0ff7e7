// The format, role and session kinds that a store records, and how they may change.

import { Failure, refuseNewerFormat } from '../../shared/failure.js';
import { Kind, PRIVATE_KINDS, SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import type { LogOptions, Role } from './event-log.js';

/** What a store records of itself. */
export interface LogSettings {
  format: number;
  role: Role;
  sessionKinds: number[];
}

// These already mean something that permanence or the time window would break.
const RESERVED_KINDS: readonly number[] = [Kind.deletion, Kind.vanish, ...PRIVATE_KINDS];

function checkDeclarable(kind: number): void {
  if (retentionOf(kind, new Set()) === 'regular' && !RESERVED_KINDS.includes(kind)) return;
  throw new Failure('usage', `kind ${kind} cannot be a session kind: choose a regular kind, such as 4100`);
}

/** The settings to go on with, given those stored (none in a new store) and those asked for. */
export function settleLogSettings(
  stored: LogSettings | undefined,
  options: LogOptions,
  format: number,
): LogSettings {
  refuseNewerFormat('the event store', stored?.format ?? format, format);
  if (stored && options.role && options.role !== stored.role) {
    const roles = `was made in the ${stored.role} role and cannot take the ${options.role} role`;
    throw new Failure('usage', `the event store ${roles}; use a new store for that`);
  }
  options.sessionKinds?.forEach(checkDeclarable);
  const kinds = new Set([...SESSION_KINDS, ...(stored?.sessionKinds ?? []), ...(options.sessionKinds ?? [])]);
  return {
    format,
    role: stored?.role ?? options.role ?? 'timing',
    sessionKinds: [...kinds].sort((a, b) => a - b),
  };
}
