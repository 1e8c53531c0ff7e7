// The dealer, which commits to a seed, rolls for each turn and reveals the seed at the end.

import { type Connection, keySigner, type NostrEvent } from 'rulekeep/client';
import { commitSeed, createDice, type Dice, randomSecret } from 'rulekeep/play';
import { type Content, contentOf, isHex64, messageOf, OPENING, STEP } from '../support/events.js';
import { answerOnce, GAME, isWord } from './protocol.js';
import { keepTrying } from './retry.js';
import { type Arena, isMove, playTurn, startArena } from './rules.js';

/** Beyond this, the match that has been idle longest is dropped, and stays unfinished. */
const MAX_MATCHES = 1000;
/** Beyond this, an event goes unanswered. */
const MAX_QUEUED_EVENTS = 1000;
/** An answer that the relay has not taken after so many tries is given up. */
const MAX_TRIES = 100;

const report = (error: unknown): void => console.error(`house: ${messageOf(error)}`);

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
export async function startHouse(relay: Connection): Promise<string> {
  const signer = keySigner(randomSecret());
  const pubkey = await signer.getPublicKey();
  /** By the id of our last event in each match. */
  const tables = new Map<string, Table>();

  async function reply(event: NostrEvent, table: Table, content: Content): Promise<void> {
    let tries = 0;
    const sent = await answerOnce(relay, signer, event, content, (error) => {
      if (++tries === MAX_TRIES) throw error;
      if (tries === 1) report(`${messageOf(error)}; trying again`);
    });
    // A challenge that is read a second time has its seed already.
    if (sent.content !== JSON.stringify(content)) return;
    if (!table.play?.arena.outcome) tables.set(sent.id, table);
    if (tables.size > MAX_MATCHES) tables.delete(tables.keys().next().value as string);
  }

  async function handle(event: NostrEvent): Promise<void> {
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

  // One at a time for each player, so that a table is in place before the answer to it is read.
  const queues = new Map<string, Promise<void>>();
  let queued = 0;
  function onEvent(event: NostrEvent): void {
    if (queued >= MAX_QUEUED_EVENTS) return;
    queued++;
    const queue = (queues.get(event.pubkey) ?? Promise.resolve()).then(async () => {
      await handle(event).catch(report);
      queued--;
      if (queues.get(event.pubkey) === queue) queues.delete(event.pubkey);
    });
    queues.set(event.pubkey, queue);
  }
  // With no limit, the subscription also brings what was sent while the house was cut off.
  const filter = { kinds: [OPENING, STEP], '#p': [pubkey] };
  void keepTrying(() => new Promise((_, onError) => relay.subscribe(filter, { onEvent, onError })), report);
  return pubkey;
}
