// A club's word on which Rule Systems it serves, as application data (NIP-78) that each start replaces.

import { type EventTemplate, type NostrEvent, tagValues } from '../nostr/event.js';
import type { WireFilter } from '../nostr/filter.js';

export const CLUB_OFFER_KIND = 30_078;
const IDENTIFIER = 'rulekeep-club';

export function clubOfferFilter(club: string): WireFilter {
  return { kinds: [CLUB_OFFER_KIND], authors: [club], '#d': [IDENTIFIER], limit: 1 };
}

export function draftClubOffer(rules: readonly string[]): Omit<EventTemplate, 'created_at'> {
  const tags = [['d', IDENTIFIER], ...rules.map((id) => ['rules', id])];
  return { kind: CLUB_OFFER_KIND, tags, content: '' };
}

export function offeredRules(offer: NostrEvent): string[] {
  return tagValues(offer, 'rules');
}
