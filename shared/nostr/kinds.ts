// Names the event kinds that we know, and the classes that they fall into.

export const Kind = {
  profile: 0,
  directMessage: 4,
  deletion: 5,
  repost: 6,
  genericRepost: 16,
  vanish: 62,
  giftWrap: 1059,
  ruleSystem: 3417,
  openChallenge: 3418,
  pairing: 3419,
  directChallenge: 3420,
  gameSession: 3422,
  ply: 3423,
  conclusion: 3425,
  composition: 3440,
  validation: 3441,
  receipt: 7425,
  relayList: 10_002,
  serverList: 10_063,
  ephemeralGiftWrap: 21_059,
  relayAuth: 22_242,
  blossomAuth: 24_242,
  httpAuth: 27_235,
  timerAddresses: 27_425,
} as const;

/** The events of a Sashité game: timed on arrival, then permanent. An operator can declare more. */
export const SESSION_KINDS: readonly number[] = [3418, 3419, 3420, 3422, 3423, 3425];

export const PROOF_OF_WORK_KINDS: readonly number[] = [3417, 3418, 3420, 3423, 3425, 30_422];

/** Read only by their author and the keys in their `p` tags, once logged in. */
export const PRIVATE_KINDS: readonly number[] = [Kind.directMessage, Kind.giftWrap, Kind.ephemeralGiftWrap];

export function isReplaceable(kind: number): boolean {
  return kind === 0 || kind === 3 || (kind >= 10_000 && kind < 20_000);
}

export function isEphemeral(kind: number): boolean {
  return kind >= 20_000 && kind < 30_000;
}

export function isAddressable(kind: number): boolean {
  return kind >= 30_000 && kind < 40_000;
}
