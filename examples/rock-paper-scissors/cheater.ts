import { getPublicKey } from 'nostr-tools/pure';
import { randomSecret, seal } from 'rulekeep/play';
import { contentOf, type Relay, STEP } from '../support/relay.js';
import { BEATEN_BY, type Hand, type Player, SECONDS_PER_STEP, stepFilter, stepTags } from './game.js';

/** Always seals rock, waits to see the opponent's hand, then claims to have played what beats it. */
export function cheatingPlayer(relay: Relay, secretKey: Uint8Array, opponent: string): Player {
  let salt = '';
  return async (phase, round) => {
    const tags = stepTags(phase, round);
    if (phase === 'seal') {
      salt = randomSecret();
      const { commitment } = seal(round, getPublicKey(secretKey), 'rock', salt);
      return relay.publish(secretKey, STEP, tags, { commitment });
    }
    const seen = await relay.waitFor(stepFilter('reveal', round, opponent), SECONDS_PER_STEP * 1000);
    const choice = seen ? BEATEN_BY[contentOf(seen).choice as Hand] : 'rock';
    return relay.publish(secretKey, STEP, tags, { choice, salt });
  };
}
