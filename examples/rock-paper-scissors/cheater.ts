// A dishonest player, to show that a changed hand is caught.

import type { Connection, Signer } from 'rulekeep/client';
import { randomSecret, seal } from 'rulekeep/play';
import { contentOf, draft, STEP, waitFor } from '../support/events.js';
import { BEATEN_BY, type Hand, type Player, SECONDS_PER_STEP, stepFilter, stepTags } from './game.js';

/** Always seals rock, waits to see the opponent's hand, then claims to have played what beats it. */
export function cheatingPlayer(relay: Connection, signer: Signer, opponent: string): Player {
  let salt = '';
  return async (phase, round) => {
    const tags = stepTags(phase, round);
    if (phase === 'seal') {
      salt = randomSecret();
      const { commitment } = seal(round, await signer.getPublicKey(), 'rock', salt);
      return relay.publish(draft(STEP, tags, { commitment }), signer);
    }
    const seen = await waitFor(relay, stepFilter('reveal', round, opponent), SECONDS_PER_STEP * 1000);
    const choice = seen ? BEATEN_BY[contentOf(seen).choice as Hand] : 'rock';
    return relay.publish(draft(STEP, tags, { choice, salt }), signer);
  };
}
