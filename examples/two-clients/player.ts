import { hash, randomInt } from 'node:crypto';
import type { Event } from 'nostr-tools/pure';
import { type Host, openHost } from 'rulekeep';
import type { Client } from './client.js';

const [RULE_SYSTEM, CHALLENGE, SESSION, PLY, CONCLUSION] = [3417, 3420, 3422, 3423, 3425] as const;
const [SECONDS, INCREMENT] = [300, 3] as const;

/** What both players know before they meet. The first challenges, and moves first. */
export interface Match {
  rules: string;
  first: string;
  second: string;
}

type Say = (line: string) => void;

function tagOf(event: Event, name: string): string {
  return event.tags.find((tag) => tag[0] === name)?.[1] ?? '';
}

/** The event's id vouches for the digest, and the digest for the bytes, whoever serves them. */
async function loadRules(client: Client, id: string): Promise<Host> {
  const digest = tagOf(await client.waitFor({ ids: [id], kinds: [RULE_SYSTEM] }), 'x');
  const response = await fetch(`${client.relayUrl.replace(/^ws/, 'http')}/${digest}.wasm`);
  const module = new Uint8Array(await response.arrayBuffer());
  if (hash('sha256', module) !== digest) throw new Error('the module does not match its digest');
  return openHost(module);
}

function seatTags({ first, second }: Match): string[][] {
  return Object.entries({ first, second }).flatMap(([seat, key]) => [
    ['p', key, '', 'player'],
    ['seat', key, seat],
  ]);
}

async function meet(client: Client, host: Host, match: Match): Promise<Event> {
  const { game, variants, positions } = await host.describe();
  const terms = [
    ['game', game],
    ['e', match.rules, '', 'rules'],
    ['timing_relay', client.relayUrl],
  ];
  if (client.pubkey === match.first) {
    const challenge = await client.publish(CHALLENGE, [
      ...terms,
      ['time_control', String(SECONDS), String(INCREMENT)],
      ['p', match.second, '', 'opponent'],
      ['seat', 'first'],
      ['accept_until', String(Math.floor(Date.now() / 1000) + 120)],
    ]);
    return client.waitFor({ kinds: [SESSION], authors: [match.second], '#e': [challenge.id] });
  }
  const challenge = await client.waitFor({
    kinds: [CHALLENGE],
    authors: [match.first],
    '#p': [match.second],
  });
  const [variant = ''] = Object.keys(variants);
  const tags = [
    ...terms,
    ['e', challenge.id, '', 'direct_challenge'],
    ...seatTags(match),
    ['variant', match.first, variant],
    ['variant', match.second, variant],
  ];
  return client.publish(SESSION, tags, positions[`${variant}/${variant}`]);
}

/** Makes random legal moves until the module says that the game is over. */
async function move(client: Client, host: Host, match: Match, session: Event, say: Say): Promise<Event[]> {
  const opponent = client.pubkey === match.first ? match.second : match.first;
  const plies: Event[] = [];
  for (let state = { position: session.content, status: 'ongoing' }; state.status === 'ongoing'; ) {
    const step = String(Math.floor(plies.length / 2) + 1);
    let ply: Event;
    if ((plies.length % 2 === 0 ? match.first : match.second) === client.pubkey) {
      const { moves } = await host.legalMoves({ position: state.position });
      const tags = [
        ['e', session.id, '', 'game_session'],
        ['p', opponent, '', 'opponent'],
        ['step', step],
      ];
      const choice = moves[randomInt(moves.length)];
      say(`plays ${choice}`);
      ply = await client.publish(PLY, tags, choice);
    } else {
      const isNext = (event: Event): boolean => tagOf(event, 'step') === step;
      ply = await client.waitFor({ kinds: [PLY], authors: [opponent], '#e': [session.id] }, isNext);
    }
    plies.push(ply);
    state = await host.apply({ position: state.position, move: ply.content });
  }
  return plies;
}

/** Publishes the module's verdict, not the player's own opinion. */
async function conclude(
  client: Client,
  host: Host,
  match: Match,
  session: Event,
  plies: Event[],
): Promise<string> {
  const { first, second } = match;
  const { id, content: position, created_at: start } = session;
  const answer = await host.verdictAt({
    session: {
      id,
      first,
      second,
      timestamper: null,
      position,
      start,
      time_control: [[SECONDS, INCREMENT, null]],
    },
    plies: plies.map((ply) => ({
      id: ply.id,
      signer: ply.pubkey,
      session: id,
      step: Number(tagOf(ply, 'step')),
      draw: false,
      content: ply.content,
      created_at: ply.created_at,
    })),
    attestations: [],
    invoker: 'first',
    cutoff: Math.floor(Date.now() / 1000) + 1,
  });
  if ('no_verdict' in answer) throw new Error(`the module gives no verdict: ${answer.no_verdict}`);
  const { result, status } = answer.verdict;
  const results = [
    ['result', first, String(result.first)],
    ['result', second, String(result.second)],
  ];
  await client.publish(CONCLUSION, [['e', id, '', 'game_session'], ...seatTags(match), ...results], status);
  return `${status}, ${result.first} to ${result.second}`;
}

/** One side of a game. It learns of the other side only through the relay. Returns the session's id. */
export async function play(client: Client, match: Match, say: Say): Promise<string> {
  const host = await loadRules(client, match.rules);
  try {
    const session = await meet(client, host, match);
    const plies = await move(client, host, match, session, say);
    if (client.pubkey === match.first)
      say(`concludes: ${await conclude(client, host, match, session, plies)}`);
    return session.id;
  } finally {
    await host.close();
  }
}
