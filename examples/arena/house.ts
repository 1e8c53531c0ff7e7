import { type Event, generateSecretKey, getPublicKey } from 'nostr-tools/pure';
import { commitSeed, createDice, type Dice, randomSecret } from 'rulekeep/play';
import { type Content, contentOf, isHex64, messageOf, OPENING, type Relay, STEP } from '../support/relay.js';
import { answer, GAME, isWord } from './protocol.js';
import { type Arena, isMove, playTurn, startArena } from './rules.js';

/** Beyond this, the match that has been idle longest is dropped, and stays unfinished. */
const MAX_MATCHES = 1000;
/** Beyond this, an event goes unanswered. */
const MAX_QUEUED_EVENTS = 1000;

interface Table {
  player: string;
  seed: string;
  /** Absent until the player has given a word. */
  play?: { dice: Dice; arena: Arena };
}

/** Undefined if the player's message is not the one that is due. */
function takeTurn(table: Table, { word, move }: Content): Content | undefined {
  const before = table.play?.dice.log.length ?? 0;
  if (table.play) {
    if (!isMove(move)) return undefined;
    table.play.arena = playTurn(table.play.arena, move, table.play.dice.next);
  } else {
    if (!isWord(word)) return undefined;
    const dice = createDice(table.seed, word);
    table.play = { dice, arena: startArena(dice.next) };
  }
  const rolls = table.play.dice.log.slice(before);
  return table.play.arena.outcome ? { rolls, seed: table.seed } : { rolls };
}

/** Deals for anyone who challenges it, under a new key, which it returns. Seeds live in this process only. */
export async function startHouse(relay: Relay, onEnd: (error: Error) => void): Promise<string> {
  const secretKey = generateSecretKey();
  const pubkey = getPublicKey(secretKey);
  /** By the id of our last event in each match. */
  const tables = new Map<string, Table>();

  async function reply(event: Event, table: Table, content: Content): Promise<void> {
    const sent = await answer(relay, secretKey, event, content);
    if (!table.play?.arena.outcome) tables.set(sent.id, table);
    if (tables.size > MAX_MATCHES) tables.delete(tables.keys().next().value as string);
  }

  async function handle(event: Event): Promise<void> {
    const content = contentOf(event);
    if (event.kind === OPENING) {
      const { game, seed = randomSecret() } = content;
      if (game !== GAME || !isHex64(seed)) return;
      return reply(event, { player: event.pubkey, seed }, { commitment: commitSeed(seed) });
    }
    const previous = event.tags.find(([name]) => name === 'e')?.[1] ?? '';
    const table = tables.get(previous);
    if (table?.player !== event.pubkey) return;
    // One answer to each turn: a second would let the player try a move and take it back.
    tables.delete(previous);
    const turn = takeTurn(table, content);
    if (turn) await reply(event, table, turn);
  }

  // One at a time, so that a table is in place before the answer to it is read.
  let queue = Promise.resolve();
  let queued = 0;
  function enqueue(event: Event): void {
    if (queued >= MAX_QUEUED_EVENTS) return;
    queued++;
    queue = queue.then(async () => {
      await handle(event).catch((error) => console.error(`house: ${messageOf(error)}`));
      queued--;
    });
  }
  await relay.watch({ kinds: [OPENING, STEP], '#p': [pubkey] }, enqueue, onEnd);
  return pubkey;
}
