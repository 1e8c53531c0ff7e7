import { randomSecret } from 'rulekeep/play';
import { connect, isHex64, messageOf } from '../../support/relay.js';
import { stepFrom } from '../island.js';
import { checkMatch, type Match } from '../match.js';
import { challenge } from '../player.js';
import { isWord, WORD_RULE } from '../protocol.js';
import { type Arena, isMove, type Move } from '../rules.js';
import { drawArena, drawCast } from './board.js';
import { byId, show } from './dom.js';
import { drawEnding, drawLog, drawVerdict } from './proof.js';

const KEYS: Record<string, Move> = {
  arrowup: 'north',
  arrowright: 'east',
  arrowdown: 'south',
  arrowleft: 'west',
  w: 'north',
  d: 'east',
  s: 'south',
  a: 'west',
  ' ': 'wait',
};

function readLink(): { seed?: string; word?: string } {
  const query = new URLSearchParams(location.search);
  const seed = query.get('seed')?.trim().toLowerCase() || undefined;
  const word = query.get('client') || undefined;
  if (seed !== undefined && !isHex64(seed)) throw new Error("the link's seed is not 64 hex characters");
  if (word !== undefined && !isWord(word)) throw new Error(`the link's client is no word: ${WORD_RULE}`);
  return { seed, word };
}

function askWord(suggestion: string): Promise<string> {
  const input = byId<HTMLInputElement>('word-input');
  input.value = suggestion;
  show('start');
  show('story', 'The island is not drawn until you give your word.');
  input.focus();
  input.select();
  return new Promise((resolve) => {
    byId('start').addEventListener('submit', (event) => {
      event.preventDefault();
      byId('start').hidden = true;
      resolve(input.value.toWellFormed());
    });
  });
}

function askMove(arena: Arena): Promise<Move> {
  const listening = new AbortController();
  const { signal } = listening;
  byId('game').ariaBusy = 'false';
  return new Promise((resolve) => {
    function choose(move: unknown): void {
      if (!isMove(move)) return;
      const walks = move !== 'wait' && move !== 'resign';
      if (walks && stepFrom(arena.island, arena.hero.square, move) === undefined) return;
      listening.abort();
      byId('game').ariaBusy = 'true';
      resolve(move);
    }
    function onClick({ target, detail }: MouseEvent): void {
      // After a mouse click, space should wait and not press the same button again.
      if (detail > 0 && target instanceof HTMLButtonElement) target.blur();
      choose(target instanceof HTMLButtonElement ? target.value : (target as SVGElement).dataset.move);
    }
    byId('game').addEventListener('click', onClick, { signal });
    addEventListener('keydown', (event) => choose(moveOfKey(event)), { signal });
  });
}

function moveOfKey(event: KeyboardEvent): Move | undefined {
  if (event.ctrlKey || event.metaKey || event.altKey) return undefined;
  if (event.key === ' ' && event.target instanceof HTMLButtonElement) return undefined;
  return KEYS[event.key.toLowerCase()];
}

/** Draws the match, or the house's fault, after which there is no arena to play on. */
function draw(match: Match): Arena | undefined {
  const { arena } = checkMatch(match);
  byId<HTMLFieldSetElement>('controls').disabled = !arena || arena.outcome !== undefined;
  if (arena) {
    drawArena(arena);
    drawLog(match);
  } else {
    show('outcome', 'The house cheated');
    if (match.seed !== undefined) show('seed', String(match.seed));
    drawVerdict(match);
  }
  return arena;
}

async function playMatch(): Promise<void> {
  const link = readLink();
  const { relayUrl, house } = await (await fetch('config.json')).json();
  const seat = await challenge(await connect(relayUrl), house, link.seed);
  show('commitment', seat.commitment);
  if (link.seed) show('practice');
  // A word from a link could be the house's own choice, so only a rematch takes it.
  const word = (link.seed && link.word) || (await askWord(randomSecret().slice(0, 32)));
  show('word', word);

  let match = await seat.begin(word);
  let arena = draw(match);
  while (arena && !arena.outcome) {
    match = await seat.play(await askMove(arena));
    arena = draw(match);
  }
  if (arena) drawEnding(match, `npx tsx examples/arena/verify.ts ${seat.id} --relay ${relayUrl}`);
}

// The keys must not scroll the page while the house is answering either.
addEventListener('keydown', (event) => {
  if (!byId<HTMLFieldSetElement>('controls').disabled && moveOfKey(event)) event.preventDefault();
});

try {
  drawCast();
  await playMatch();
} catch (error) {
  byId<HTMLFieldSetElement>('controls').disabled = true;
  byId('story').hidden = true;
  show('problem', `The match cannot go on: ${messageOf(error)}.`);
} finally {
  byId('game').ariaBusy = 'false';
}
