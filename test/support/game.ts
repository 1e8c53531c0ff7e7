import {
  EXAMPLE_GAME,
  EXAMPLE_MOVES,
  EXAMPLE_POSITION,
  EXAMPLE_VARIANT,
  EXAMPLE_VERDICT,
} from '../../client/rules/example-game.js';
import type { Period, Seat, Verdict } from '../../shared/module/abi.js';
import { type EventTemplate, type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { receiptTemplate, tallyOf } from '../../shared/receipt/format.js';
import {
  draftConclusion,
  draftDirectChallenge,
  draftGameSession,
  draftPly,
  type PlyDraft,
  turnAfter,
} from '../../shared/session/drafts.js';
import { gatherSession } from '../../shared/session/events.js';
import { sourceOver } from '../../shared/session/source.js';
import { account, mine, sha256, sign } from './events.js';

export const PLAYERS = { first: account('first player'), second: account('second player') };
export const GAME_START = 1_800_000_000;

export type Edit = (template: EventTemplate) => EventTemplate;

const asIs: Edit = (template) => template;

export interface GameOptions {
  /** The id of the Rule System event. */
  rules?: string;
  game?: string;
  variant?: string;
  position?: string;
  timingRelay?: string;
  /** Both players name it. */
  timingKey?: string;
  timeControl?: Period[];
  /** Played one a second after `start`. */
  moves?: readonly string[];
  /** What the second player concludes a second after the last move; null for no conclusion. */
  verdict?: Verdict | null;
  start?: number;
  /** Gives every event the time `start`, so that a relay takes them all at once. */
  instant?: boolean;
  bits?: number;
  editChallenge?: Edit;
  editSession?: Edit;
}

/** The signed events of a game: by default the example game, finished and concluded. */
export function signedGame(options: GameOptions = {}) {
  const { start = GAME_START, bits = 10, moves = EXAMPLE_MOVES, verdict = EXAMPLE_VERDICT } = options;
  const { editChallenge = asIs, editSession = asIs } = options;
  const after = (seconds: number) => (options.instant ? start : start + seconds);
  const challengeDraft = draftDirectChallenge({
    game: options.game ?? EXAMPLE_GAME,
    rules: options.rules ?? sha256('a rule system'),
    timingRelay: options.timingRelay ?? 'wss://relay.example',
    timingKey: options.timingKey,
    timeControl: options.timeControl ?? [[300, 3, null]],
    opponent: PLAYERS.second.pubkey,
    seat: 'first',
    createdAt: start,
  });
  const plain = mine(PLAYERS.first, challengeDraft, bits);
  const challenge = options.editChallenge ? mine(PLAYERS.first, editChallenge(challengeDraft), bits) : plain;
  const sessionDraft = draftGameSession(
    { ...plain, id: challenge.id },
    {
      position: options.position ?? EXAMPLE_POSITION,
      variant: options.variant ?? EXAMPLE_VARIANT,
      timingKey: options.timingKey,
      createdAt: start,
    },
  );
  const session = sign(PLAYERS.second, editSession(sessionDraft));
  const unedited = { ...session, tags: sessionDraft.tags };

  const ply = (draft: PlyDraft, edit = asIs) =>
    mine(PLAYERS[draft.seat], edit(draftPly(unedited, draft)), bits);
  const conclude = (seat: Seat, claim: Verdict, createdAt: number, edit = asIs) =>
    mine(PLAYERS[seat], edit(draftConclusion(unedited, { verdict: claim, createdAt })), bits);
  const plies = moves.map((move, index) => ply({ ...turnAfter(index), move, createdAt: after(index + 1) }));
  const conclusions = verdict ? [conclude('second', verdict, after(moves.length + 1))] : [];
  const events: NostrEvent[] = [challenge, session, ...plies, ...conclusions];
  return { challenge, session, plies, conclusions, events, ply, conclude };
}

export const TIMER = account('timer');

/** A true receipt for the whole game. */
export function receiptFor({ session, plies, conclusions }: ReturnType<typeof signedGame>, signer = TIMER) {
  const until = session.created_at + 1000;
  const tally = tallyOf([session, ...plies, ...conclusions], until);
  const timingRelay = tagValue(session, 'timing_relay') as string;
  return sign(
    signer,
    receiptTemplate({ session: session.id, timingRelay, role: 'timer', until, gaps: [], ...tally }),
  );
}

/** A session that a matchmaker's pairing founds. `editChallenge` and `signer` are the second open challenge's. */
export function pairedGame({
  editTerms = asIs,
  editChallenge = asIs,
  editPairing = asIs,
  signer = PLAYERS.second,
} = {}) {
  const matchmaker = account('matchmaker');
  const terms = [
    ['game', EXAMPLE_GAME],
    ['e', sha256('a rule system'), '', 'rules'],
    ['timing_relay', 'wss://r'],
    ['time_control', '60'],
  ];
  const draft = (kind: number, created_at: number, ...tags: string[][]) =>
    editTerms({ kind, created_at, content: '', tags: [...terms, ...tags] });
  const open = draft(3418, 10, ['p', matchmaker.pubkey, '', 'matchmaker'], ['accept_until', '20']);
  const challenges = [mine(PLAYERS.first, open, 0), mine(signer, editChallenge(open), 0)];
  const players = Object.entries(PLAYERS).flatMap(([seat, { pubkey }]) => [
    ['p', pubkey, '', 'player'],
    ['seat', pubkey, seat],
    ['variant', pubkey, EXAMPLE_VARIANT],
  ]);
  const entries = challenges.map(({ id }) => ['e', id, '', 'open_challenge']);
  const pairingDraft = draft(3419, 20, ...entries, ...players, ['found_until', '30']);
  const pairing = sign(matchmaker, editPairing(pairingDraft));
  const opening = { position: 'p', variant: 'unused', createdAt: 30 };
  const session = sign(PLAYERS.first, draftGameSession({ ...pairing, ...pairingDraft }, opening));
  return { session, events: [...challenges, pairing] };
}

/** What a replay gathers of a session, as plain lists. */
export async function gatherLists(session: NostrEvent, events: NostrEvent[]) {
  const { rivals, plies, conclusions, dropped, evidence, ...rest } = await gatherSession(
    session.id,
    sourceOver(events),
  );
  const lists = { rivals: rivals.sorted(), plies: plies.sorted(), conclusions: conclusions.sorted() };
  return { ...rest, ...lists, dropped: dropped.listed };
}

export const verdictOf = (status: string, first: number): Verdict => ({
  result: { first, second: 100 - first },
  status,
});

export const addTags =
  (...tags: string[][]): Edit =>
  (template) => ({ ...template, tags: [...template.tags, ...tags] });

/** Puts `tags` in the place of every tag of that name. */
export const replaceTags =
  (name: string, ...tags: string[][]): Edit =>
  (template) => ({ ...template, tags: [...template.tags.filter((tag) => tag[0] !== name), ...tags] });

/** Distinct copies of an event with true ids and its old signature, for floods that nobody checks that far. */
export const variations = (
  event: NostrEvent,
  count: number,
  edit: (index: number) => Partial<NostrEvent> = () => ({}),
): NostrEvent[] =>
  Array.from({ length: count }, (_, index) => {
    const edited = { ...event, tags: [...event.tags, ['t', `${index}`]], ...edit(index) };
    const { pubkey, created_at, kind, tags, content } = edited;
    return { ...edited, id: sha256(JSON.stringify([0, pubkey, created_at, kind, tags, content])) };
  });

/** A copy of the event for each place that a flipped bit can land in and leave JSON. */
export function damagedCopies(event: NostrEvent): [place: string, copy: NostrEvent][] {
  const flip = (text: string, bit = 1) => String.fromCharCode(text.charCodeAt(0) ^ bit) + text.slice(1);
  const otherDigit = (hex: string) => `${hex.slice(0, -1)}${hex.endsWith('2') ? '3' : '2'}`;
  const inETags = (edit: (tag: string[]) => string[]) => ({
    tags: event.tags.map((tag) => (tag[0] === 'e' && tag[3] !== 'rules' ? edit(tag) : tag)),
  });
  const changes: Record<string, Partial<NostrEvent>> = {
    content: { content: flip(event.content) },
    id: { id: otherDigit(event.id) },
    'id, to no hex': { id: flip(event.id, 0x40) },
    sig: { sig: otherDigit(event.sig) },
    'sig, to no hex': { sig: flip(event.sig, 0x40) },
    pubkey: { pubkey: otherDigit(event.pubkey) },
    kind: { kind: event.kind ^ 8 },
    created_at: { created_at: event.created_at ^ 4096 },
    'e tag': inETags((tag) => tag.with(1, otherDigit(tag[1] ?? ''))),
    "e tag's name": inETags((tag) => tag.with(0, 'd')),
  };
  return Object.entries(changes).map(([place, change]) => [place, { ...event, ...change }]);
}
