// Notes are small durable facts that a store keeps beside its events. Their keys are part of its format.

import type { LogNotes } from './event-log.js';

/** Every key, or the start of one where it ends in a slash. */
export const Note = {
  /** Then `pubkey/id`; or an address's digest, with the time up to which its versions are deleted (NIP-09). */
  deleted: 'deleted/',
  /** Then a key that has asked to vanish (NIP-62), with the time up to which its events are barred. */
  vanished: 'vanished/',
  /** The same, for as long as its events are still to be erased. */
  vanishing: 'vanishing/',
  /** Then a key, with the id of the one request to vanish that is kept for it. */
  vanishRequest: 'vanish-request/',
  /** Then `player/group`, with one character for each step of the group, which counts its plies. */
  plies: 'plies/',
  /** Then a seat, with the bytes that it has had of the quota's reserve. */
  reserve: 'reserve/',
  /** What the notes that events have caused count against the quota. */
  noteBytes: 'room/notes',
  /** When the store was served, and its gaps. A backup has its own. */
  timer: 'timer',
  /** The addresses under which the store has timed games, between spaces. */
  addresses: 'addresses',
  /** Then a key, with the addresses at which an archive has seen it time games, between spaces. */
  timerAt: 'seen-timer/',
  /** When the store's timing was ended for a move, in milliseconds. It is for good, and no restore takes it over. */
  moved: 'moved',
  /** The backup that was given the move's one ticket. No restore takes it over. */
  ticket: 'move-ticket',
  /** Then a key that the server had before. key-ring.ts lays it out. */
  formerKey: 'former-key/',
  /** The key with which all games of earlier keys have been signed again. */
  signedAnew: 'signed-anew',
  /** Format 2's latest second in which an event was timed. It stays out of backups. */
  clockMark: 'clock/mark',
  /** Format 2's mark of an accepted clock. It stays out of backups. */
  clockAccepted: 'clock/accepted',
  /** Then a session or a founding, with the time up to which a receipt has made it final. */
  sealed: 'sealed/',
  /** The second record of each game, which rolls.ts lays out. It stays out of backups. */
  roll: 'roll/',
  /** Format 2's time of the last break. It stays out of backups. */
  history: 'history',
  /** Tells this store's backups from those of others. It travels in them. */
  identity: 'identity',
  /** The secret key of a cluster. It stays out of a backup's notes. */
  serverKey: 'server-key',
  /** Then a session's id, with the places that it was copied through, from its timing relay on, between spaces. */
  origin: 'origin/',
  /** What a mirror's sources have shown, and its alarms, which mirror/watch/ lays out. */
  watch: 'watch/',
  /** Then the key of a club, whose ratings and validations nothing removes. */
  club: 'club/',
  /** Then `list/value`, with the administrator's reason. */
  moderationList: 'moderation/list/',
  /** Then `time/version`, with what an administrator did. */
  moderationRecord: 'moderation/record/',
  /** Then `session/second` for a game that was withheld from that second, with the second by which it was served again. */
  wasWithheld: 'moderation/withheld/',
  /** Changes with every change of the lists, so that a poll reads one note. */
  moderationVersion: 'moderation/version',
  /** Names the backup, while a restore fills the store. Nothing else opens it meanwhile. */
  restoring: 'restoring',
  /** The store has an account, so one that is not there is missed. It stays out of backups. */
  accounted: 'accounted',
  /** Then `local` or `remote`, with the time of the last good backup. It stays out of backups. */
  backedUp: 'backed-up/',
  /** Set while `import --adopt` may be run again. */
  adopting: 'adopting',
} as const;

/** The `adopting` note, until `import --adopt` has read its last line. */
export const ADOPTION_UNDER_WAY = 'under way';

/** The notes whose key has this start, by the rest of their key. */
export async function* notesUnder(
  log: LogNotes,
  prefix: string,
): AsyncGenerator<[rest: string, value: string]> {
  for await (const [key, value] of log.notes(prefix)) yield [key.slice(prefix.length), value];
}

export async function readNote(log: LogNotes, key: string): Promise<string | undefined> {
  for await (const [found, value] of log.notes(key)) if (found === key) return value;
  return undefined;
}

export function writeNote(log: LogNotes, key: string, value: string | undefined): Promise<void> {
  return log.setNotes(new Map([[key, value]]));
}

/** Writes the note unless there is one, and gives the value that stands. */
export function settleNote(log: LogNotes, key: string, value: string): Promise<string> {
  return log.changeNotes((view) => {
    const held = view.note(key);
    if (held === undefined) view.setNote(key, value);
    return held ?? value;
  });
}
