// Keeps the faults that are switched on, and finds those that apply to a frame or a request.

import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Filter, filterOf, matchesFilter } from '../../shared/nostr/filter.js';
import { type Fault, type FaultTarget, faultTarget, parseFault } from './shapes.js';

/** `times` is what is left of it. */
export type ActiveFault = Fault & { id: number };

export interface DevFaults {
  /** Returns the fault's id. */
  add(fault: Fault): number;
  /** Does nothing for a fault that is gone already. */
  remove(id: number): void;
  clear(): void;
  list(): ActiveFault[];
}

/** A frame or a request that faults may apply to. */
export interface Traffic {
  target: FaultTarget;
  event?: NostrEvent;
  isOk?: boolean;
  /** Of a blob that is held and has bytes. */
  sha256?: string;
  isHead?: boolean;
}

/** The first delay that matches, and the first of the other faults. */
export interface Effects {
  delayMs: number;
  fault?: Exclude<ActiveFault, { type: 'delay' }>;
}

interface Entry {
  fault: ActiveFault;
  filter: Filter | undefined;
}

const MAX_FAULTS = 256;

function appliesTo({ fault, filter }: Entry, { target, event, isOk, sha256, isHead }: Traffic): boolean {
  if (faultTarget(fault) !== target) return false;
  if (filter && !(event && matchesFilter(filter, event))) return false;
  if (fault.type === 'withhold-ok') return isOk === true;
  if (!fault.type.startsWith('blob-')) return true;
  // An answer to HEAD has no bytes to damage.
  if (isHead && fault.type !== 'blob-missing') return false;
  return sha256 !== undefined && sha256 === (('sha256' in fault && fault.sha256) || sha256);
}

export class Faults implements DevFaults {
  private readonly entries: Map<number, Entry> = new Map();
  private lastId: number = 0;

  add(given: Fault): number {
    if (this.entries.size >= MAX_FAULTS) {
      throw new Failure('usage', `${MAX_FAULTS} faults are set already; remove some`);
    }
    const fault = { ...parseFault(given), id: ++this.lastId };
    const filter = 'filter' in fault && fault.filter ? filterOf(fault.filter) : undefined;
    this.entries.set(fault.id, { fault, filter });
    return fault.id;
  }

  remove(id: number): void {
    this.entries.delete(id);
  }

  clear(): void {
    this.entries.clear();
  }

  list(): ActiveFault[] {
    return [...this.entries.values()].map(({ fault }) => structuredClone(fault));
  }

  /** Uses up one of the `times` of each fault that it returns. */
  trigger(traffic: Traffic): Effects {
    const matches = [...this.entries.values()].flatMap((entry) =>
      appliesTo(entry, traffic) ? entry.fault : [],
    );
    const delay = matches.find((fault) => fault.type === 'delay');
    const other = matches.find((fault) => fault.type !== 'delay');
    for (const fault of [delay, other]) {
      if (fault?.times !== undefined && --fault.times === 0) this.remove(fault.id);
    }
    return { delayMs: delay?.ms ?? 0, fault: other };
  }
}
