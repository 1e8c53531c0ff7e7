// The keys that a server had before its present one. Games that named one still need its receipts, so its secret is
// kept until it is retired: in a note, locked with the present key, so that a backup without that gives nothing away.

import { createHmac } from 'node:crypto';
import { unixSeconds } from '../../shared/clock.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { signEvent } from '../../shared/nostr/signature.js';
import { isRetirement, retirementFilter, retirementTemplate } from '../../shared/receipt/retirement.js';
import { type EventLog, type LogNotes, type LogReader, NO_QUOTA } from '../store/event-log.js';
import { Note, notesUnder, writeNote } from '../store/notes.js';
import { storedEvents } from '../store/queries.js';
import { type ServerKey, serverKeyOf } from './notary.js';

export interface KeyRing {
  present: ServerKey;
  /** Replaced, and still able to sign. */
  former: ServerKey[];
  /** The public key of each that was replaced, whether its secret is kept or not. */
  earlier: string[];
  retired: string[];
}

const RETIRED = 'retired';

/** Locks and unlocks. The pad is used for this one secret, so it gives nothing away. */
function turned(bytes: Uint8Array, pubkey: string, holder: ServerKey): Buffer {
  const pad = createHmac('sha256', holder.secret).update(`rulekeep former key ${pubkey}`).digest();
  return Buffer.from(pad.map((byte, at) => byte ^ (bytes[at] ?? 0)));
}

function locked({ secret, pubkey }: ServerKey, holder: ServerKey): string {
  return `${holder.pubkey}:${turned(secret, pubkey, holder).toString('hex')}`;
}

export async function readKeyRing(log: LogNotes, present: ServerKey): Promise<KeyRing> {
  const ring: KeyRing = { present, former: [], earlier: [], retired: [] };
  for await (const [pubkey, note] of notesUnder(log, Note.formerKey)) {
    if (note === RETIRED) ring.retired.push(pubkey);
    if (pubkey === present.pubkey) continue;
    ring.earlier.push(pubkey);
    const [, lock] = new RegExp(`${present.pubkey}:(\\w{64})`).exec(note) ?? [];
    if (lock) ring.former.push({ pubkey, secret: turned(Buffer.from(lock, 'hex'), pubkey, present) });
  }
  return ring;
}

/** `putInPlace` makes `secret` the store's key. Until it has, each old one opens with either, so a kill loses none. */
export async function replaceKey(
  log: LogNotes,
  { present, former }: KeyRing,
  secret: Uint8Array,
  putInPlace: () => Promise<void>,
): Promise<void> {
  const next = serverKeyOf(secret);
  const change = (edit: (locks: string[], key: ServerKey) => string[]): Promise<void> =>
    log.changeNotes((view) => {
      for (const key of [present, ...former]) {
        const note = view.note(Note.formerKey + key.pubkey);
        if (note !== RETIRED)
          view.setNote(Note.formerKey + key.pubkey, edit(note?.split(' ') ?? [], key).join(' '));
      }
    });
  await change((locks, key) => [...new Set([...locks, locked(key, next)])]);
  await putInPlace();
  await change((locks) => locks.filter((lock) => !lock.startsWith(present.pubkey)));
}

export async function findRetirement(log: LogReader, key: string): Promise<NostrEvent | undefined> {
  for await (const event of storedEvents(log, retirementFilter([key]))) if (isRetirement(event)) return event;
  return undefined;
}

/** For an authentic one. A key has one at most, and no quota keeps it out. */
export async function keepRetirement(log: EventLog, event: NostrEvent): Promise<void> {
  if (!(await findRetirement(log, event.pubkey)))
    await log.append([{ event, json: JSON.stringify(event) }], NO_QUOTA);
}

/** For a former key. It signs its own end, and then its secret is dropped. */
export async function retireKey(log: EventLog, { secret, pubkey }: ServerKey): Promise<void> {
  await keepRetirement(log, signEvent(retirementTemplate(unixSeconds()), secret));
  await writeNote(log, Note.formerKey + pubkey, RETIRED);
}
