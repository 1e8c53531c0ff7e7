// Starts a match, or goes on with the one that the address names.

import { connect } from 'rulekeep/client';
import { randomSecret } from 'rulekeep/play';
import { isHex64, messageOf } from '../../support/events.js';
import { type Finding, openingIn } from '../audit.js';
import { checkMatch, type Match } from '../match.js';
import { challenge, play } from '../player.js';
import { isWord, WORD_RULE } from '../protocol.js';
import { keepTrying } from '../retry.js';
import { drawArena, drawCast } from './board.js';
import { askMove, askWord, enableControls } from './controls.js';
import { byId, show } from './dom.js';
import { alone, ownSigner } from './identity.js';
import { drawAccusation, drawEnding, drawEvidence, drawLog, drawVerdict } from './proof.js';
import { Waiting } from './waiting.js';

const waiting = new Waiting();
const { onTrouble } = waiting;

function readLink(): { id?: string; seed?: string; word?: string } {
  const query = new URLSearchParams(location.search);
  const [id, seed] = ['match', 'seed'].map((name) => {
    const value = query.get(name)?.trim().toLowerCase() || undefined;
    if (value === undefined || isHex64(value)) return value;
    throw new Error(`the link's ${name} is not 64 hex characters`);
  });
  const word = query.get('client') || undefined;
  if (word !== undefined && !isWord(word)) throw new Error(`the link's client is no word: ${WORD_RULE}`);
  return { id, seed, word };
}

/** In place of the address that started the match, so that a reload and Back lead to it. */
function nameInAddress(id: string): void {
  const address = new URL(location.href);
  address.searchParams.set('match', id);
  history.replaceState(null, '', address);
}

/** The arena is drawn as far as the house's rolls hold. */
function draw(match: Match): void {
  show('commitment', match.commitment);
  show('word', match.word);
  for (let { turns, seed } = match; turns.length > 0; turns = turns.slice(0, -1), seed = undefined) {
    const { arena } = checkMatch({ ...match, turns, seed });
    if (!arena) continue;
    drawArena(arena);
    drawLog(match);
    return;
  }
}

function drawResult(finding: Finding, match: Match | undefined): void {
  if (match) draw(match);
  if (match && finding.status === 'verified') drawEnding(match);
  if (finding.status !== 'cheated') return;
  show('outcome', finding.by === 'house' ? 'The house cheated' : 'You forfeit');
  byId('story').hidden = true;
  if (match?.seed !== undefined) show('seed', String(match.seed));
  if (match?.turns.length && checkMatch(match).fault) drawVerdict(match);
  drawAccusation(`The ${finding.by} broke the rules: ${finding.message}. This proves it to anyone:`);
}

async function fromPlayer<Choice>(asking: Promise<Choice>): Promise<Choice> {
  waiting.for();
  const choice = await asking;
  waiting.for('relay');
  return choice;
}

async function playMatch(): Promise<void> {
  const link = readLink();
  const signer = ownSigner();
  waiting.for('relay');
  const { relayUrl, house } = await keepTrying(async () => (await fetch('config.json')).json(), onTrouble);
  const relay = await keepTrying(() => connect({ relay: relayUrl }), onTrouble);
  relay.watchOnline(waiting.onOnline);
  try {
    const id = link.id ?? (await keepTrying(() => challenge(relay, signer, house, link.seed), onTrouble));
    nameInAddress(id);
    // A move from before a reload may still be on its way.
    await alone(id, async () => {});
    const opening = openingIn(await keepTrying(() => relay.query({ ids: [id] }), onTrouble), id);
    drawEvidence(id, relayUrl);
    if (opening.event.pubkey !== (await signer.getPublicKey())) {
      throw new Error('this browser does not have the key that it was started with');
    }
    if (opening.seed) show('practice');

    let drawn: Match | undefined;
    const { finding, match } = await play(relay, opening, {
      signer,
      onTrouble,
      sendAlone: (send) => alone(id, send),
      // A word from a link could be the house's own choice, so only a rematch takes it.
      word: async () => (opening.seed && link.word) || fromPlayer(askWord(randomSecret().slice(0, 32))),
      move: (arena) => fromPlayer(askMove(arena)),
      onDue({ side, commitment, match }) {
        waiting.for(side === 'house' ? 'house' : 'relay');
        if (commitment) show('commitment', commitment);
        if (match && match !== drawn) draw(match);
        drawn = match;
        enableControls(Boolean(match?.turns.length));
      },
    });
    waiting.for();
    drawResult(finding, match);
  } finally {
    relay.close();
  }
}

try {
  drawCast();
  await playMatch();
} catch (error) {
  waiting.for();
  byId('story').hidden = true;
  show('problem', `The match cannot go on: ${messageOf(error)}.`);
} finally {
  enableControls(false);
}
