// The terms, plies and conclusions of a game, as the module is given them.

import { Period } from './clock';
import { Verdict } from './verdict';

export class Terms {
  id: string = '';
  first: string = '';
  second: string = '';
  timestamper: string | null = null;
  position: string = '';
  start: i64 = 0;
  periods: Period[] = [];
}

/** What plies, conclusions and attestations have in common. */
export class Event {
  id: string = '';
  signer: string = '';
  /** The session; for an attestation, the event that it attests. */
  subject: string = '';
  /** `created_at`, until a timestamper's time takes its place. */
  at: i64 = 0;
}

export class Ply extends Event {
  step: i64 = 0;
  draw: bool = false;
  content: string = '';
}

export class Conclusion extends Event {
  claim: Verdict = new Verdict('', 0);
}

export function earliestFirst(a: Event, b: Event): i32 {
  if (a.at !== b.at) return a.at < b.at ? -1 : 1;
  return a.id < b.id ? -1 : a.id > b.id ? 1 : 0;
}
