// The HTML of the play page. Its script does the rest, as any client of the relay could.

import { html } from 'hono/html';
import { clubOfferFilter, offeredRules } from '../../../shared/club/offer.js';
import { filterOf } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import type { BackendParts } from '../../parts.js';
import { labelOf } from '../catalogue/rule-system-cards.js';
import type { Page } from '../layout.js';
import { offersPlay } from '../paths.js';
import { listEvents, newestMatch, ownKeys } from '../reading.js';
import { PageRefusal, type Visit } from '../visit.js';
import type { PlayPageData } from './page-data.js';

const MAX_RULE_SYSTEMS = 100;

export function playFrame(
  { urls, moderation }: BackendParts,
  section: string,
  offer: Pick<PlayPageData, 'ruleSystems' | 'clubRules' | 'opponent' | 'isOwnAddress'>,
): Page {
  const data: PlayPageData = {
    ...offer,
    base: urls.basePath,
    publicOrigin: urls.public?.origin,
    club: moderation.club,
    isClosed: moderation.writers !== undefined,
  };
  const body = html`<h1 class="play-title">Play</h1>
<noscript><p class="notice warn">This page needs JavaScript.</p></noscript>
<div id="play" class="game-view" data-page="${JSON.stringify(data)}"></div>`;
  return { title: 'Play', section, body, assets: ['play.css', 'play.js'] };
}

export async function playPage(visit: Visit): Promise<Page> {
  const { parts } = visit;
  if (!offersPlay(parts)) {
    const isArchive = parts.relay.role !== 'timing';
    const reason = isArchive ? 'This server is an archive, and times no games.' : 'This page is turned off.';
    throw new PageRefusal(404, 'No playing here', reason);
  }
  const authors = ownKeys(visit);
  const filter = filterOf({ kinds: [Kind.ruleSystem], authors });
  const own = authors.length === 0 ? [] : (await listEvents(visit, filter, MAX_RULE_SYSTEMS)).events;
  const { club } = parts.moderation;
  const offer = club === undefined ? undefined : await newestMatch(visit, clubOfferFilter(club));
  return playFrame(parts, '/play', {
    clubRules: offer && offeredRules(offer),
    ruleSystems: own.map((event) => ({ id: event.id, label: labelOf(event) })),
    isOwnAddress: parts.urls.isOwn(visit.relayUrl),
  });
}
