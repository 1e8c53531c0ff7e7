// A link that invites one friend to one game, and the challenges that answer it.
// The link is all in the address's fragment, which a browser never sends. An answer only proves that its signer has it.

import { hmac } from '@noble/hashes/hmac.js';
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, hexToBytes, randomBytes, utf8ToBytes } from '@noble/hashes/utils.js';
import type { Connection } from '../../../client/network/connection/api.js';
import type { Seat } from '../../../shared/module/abi.js';
import { type NostrEvent, tagsNamed, tagValue } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { namesRelay } from '../../../shared/server-url.js';
import { type Founding, readFounding } from '../../../shared/session/founding.js';
import { tryReading } from '../../../shared/session/sifter.js';
import { marked, NonConforming, readTimeControl } from '../../../shared/session/tags.js';
import { LONG_STAND_SECONDS, laysDown, type Proposal, standSeconds } from './proposal.js';

/** The seat is the inviter's. */
export interface Invitation extends Proposal {
  inviter: string;
  /** The last second in which it can make a game. */
  until: number;
  secret: string;
}

const PROOF_TAG = 'invitation';
/** With the usual window, every event has reached the relay this long after its stamp. */
const SETTLE_SECONDS = 2;

const NAME = '([a-z][a-z0-9]{0,31})';
const PERIOD = String.raw`\d{1,8}(?:\.\d{1,8}){0,2}`;
const FRAGMENT = new RegExp(
  `^invite/(first|second)/${NAME}/${NAME}/(${PERIOD}(?:-${PERIOD}){0,3})/(\\d{1,12})/([0-9a-f]{64})/([0-9a-f]{64})/([0-9a-f]{32})$`,
);

export function invite(proposal: Proposal, inviter: string, now: number): Invitation {
  return { ...proposal, inviter, until: now + LONG_STAND_SECONDS, secret: bytesToHex(randomBytes(16)) };
}

/** Of signs that chat programs leave alone. The secret comes last, so a link that is cut short is no link. */
export function fragmentOf(invitation: Invitation): string {
  const { seat, variants, timeControl, until, rules, inviter, secret } = invitation;
  const clock = timeControl.map((period) => period.filter((value) => value !== null).join('.')).join('-');
  return ['invite', seat, variants.first, variants.second, clock, until, rules, inviter, secret].join('/');
}

export function readInvitation(fragment: string): Invitation | undefined {
  const [, seat, first = '', second = '', clock, until, rules = '', inviter = '', secret = ''] =
    FRAGMENT.exec(fragment) ?? [];
  if (clock === undefined) return undefined;
  const tags = clock.split('-').map((period) => ['time_control', ...period.split('.')]);
  const timeControl = tryReading({ tags } as NostrEvent, readTimeControl);
  if (timeControl instanceof NonConforming) return undefined;
  const variants = { first, second };
  return { rules, seat: seat as Seat, variants, timeControl, inviter, until: Number(until), secret };
}

/** It holds for this friend's key alone, so nobody gains by copying it from the relay. */
export function proofTag(invitation: Invitation, friend: string): [name: string, proof: string] {
  const message = utf8ToBytes(`${fragmentOf(invitation)}/${friend}`);
  return [PROOF_TAG, bytesToHex(hmac(sha256, hexToBytes(invitation.secret), message))];
}

export function claimsInvitation(challenge: NostrEvent): boolean {
  return tagsNamed(challenge, PROOF_TAG).length > 0;
}

/** What an authentic challenge lays down, if its signer has the link and asks for exactly its terms on this relay. */
export function readAcceptance(
  invitation: Invitation,
  event: NostrEvent,
  relay: string,
): Founding | undefined {
  if (tagValue(event, PROOF_TAG) !== proofTag(invitation, event.pubkey)[1]) return undefined;
  const founding = tryReading(event, readFounding);
  if (founding instanceof NonConforming) return undefined;
  const { timing } = founding.terms;
  const isAnswer =
    founding.founders.includes(invitation.inviter) &&
    laysDown(founding, invitation.inviter, invitation) &&
    marked(event, 'e', 'rematch_of').length === 0 &&
    founding.deadline <= Math.min(invitation.until, founding.createdAt + standSeconds(invitation)) &&
    'relay' in timing &&
    namesRelay(relay)(timing.relay);
  return isAnswer ? founding : undefined;
}

interface InvitationState {
  /** The game that the link has made. */
  session?: NostrEvent;
  /** Without one, the challenge that the inviter may accept now. */
  due?: NostrEvent;
  /** Oldest first. */
  answers: readonly { event: NostrEvent; deadline: number }[];
}

/**
 * The inviter's tabs and devices share no lock, so each must come to the same challenge: the earliest that stands. It is
 * due only once no earlier one can arrive, and passed over only once no session for it can.
 */
export async function stateOfInvitation(
  connection: Pick<Connection, 'url' | 'now' | 'query'>,
  invitation: Invitation,
): Promise<InvitationState> {
  const { inviter, until } = invitation;
  const since = Math.max(until - LONG_STAND_SECONDS, 0);
  const settled = connection.now() - SETTLE_SECONDS;
  const answers = (await connection.query({ kinds: [Kind.directChallenge], '#p': [inviter], since })).flatMap(
    (event) => {
      const founding = readAcceptance(invitation, event, connection.url);
      return founding ? [{ event, deadline: founding.deadline }] : [];
    },
  );
  if (answers.length === 0) return { answers };
  const ids = new Set(answers.map(({ event }) => event.id));
  const sessions = await connection.query({ kinds: [Kind.gameSession], authors: [inviter], since });
  const session = sessions.find((one) => marked(one, 'e', 'direct_challenge').some((id) => ids.has(id)));
  if (session) return { answers, session };
  const first = answers.find(({ deadline }) => deadline > settled);
  const isDue = first && first.event.created_at <= settled && first.deadline > connection.now() + 1;
  return { answers, due: isDue ? first.event : undefined };
}
