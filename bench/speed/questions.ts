// The queries that the benchmark asks, each with the answer that it must get.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Filter, matchFilter } from 'nostr-tools/filter';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { tagValue } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { type Expected, fingerprint } from './checks.js';
import { Chance, LONG_SESSION_PLIES, NOTE, REACTION } from './traffic.js';
import { cached, HISTORY_START, linesOf, type Work } from './work.js';

export interface Question {
  verb: 'REQ' | 'COUNT';
  filter: Filter;
  expected: Expected;
}

export interface QuestionSet {
  name: string;
  /** How many are asked in one round, for each 10,000 events of a round of writes. */
  perRound: number;
  questions: Question[];
}

const VARIANTS = 12;

/** The filters come from the small history, so that their answers are as long in the large one. */
function makeSets(events: readonly NostrEvent[]): QuestionSet[] {
  const chance = new Chance('questions');
  const ofKind = (kind: number): NostrEvent[] => events.filter((event) => event.kind === kind);
  const authors = [...new Set(events.map(({ pubkey }) => pubkey))];
  const ruleSystems = ofKind(Kind.ruleSystem);
  const lastPlies = ofKind(Kind.ply).filter((ply) => tagValue(ply, 'step') === `${LONG_SESSION_PLIES / 2}`);
  const ended = lastPlies.map((ply) => tagValue(ply, 'e') as string);
  const sessions = ended.filter((id, index) => ended.indexOf(id) < index);
  const session = (): Filter => ({ kinds: [Kind.ply], '#e': [chance.pick(sessions)] });
  const notes = ofKind(NOTE);
  const set = (name: string, verb: Question['verb'], perRound: number, make: () => Filter): QuestionSet => ({
    name,
    perRound,
    questions: Array.from({ length: VARIANTS }, () => ({ verb, filter: make(), expected: { count: 0 } })),
  });
  return [
    set('by id', 'REQ', 600, () => ({ ids: [chance.pick(events).id] })),
    set('by #x', 'REQ', 600, () => {
      return {
        kinds: [Kind.ruleSystem],
        '#x': [tagValue(chance.pick(ruleSystems), 'x') as string],
        limit: 1,
      };
    }),
    set('by author and kind', 'REQ', 600, () => ({
      authors: [chance.pick(notes).pubkey],
      kinds: [NOTE],
      limit: 5,
    })),
    set('a 600-ply session', 'REQ', 48, session),
    set('a feed of 500 authors', 'REQ', 48, () => {
      const first = chance.below(authors.length - 500);
      return { authors: authors.slice(first, first + 500), kinds: [NOTE], limit: 100 };
    }),
    set('COUNT of a session', 'COUNT', 240, session),
    set('COUNT of a day of reactions', 'COUNT', 24, () => {
      const since = HISTORY_START + chance.below(10_000);
      return { kinds: [REACTION], since, until: since + 86_400 };
    }),
  ];
}

/** The right answers, by another program's matcher over every event of the history, which runs oldest first. */
function answer(questions: readonly Question[], history: string): void {
  const matches = questions.map((): NostrEvent[] => []);
  const authors = questions.map(({ filter }) => filter.authors && new Set(filter.authors));
  for (const line of linesOf(history)) {
    const event: NostrEvent = JSON.parse(line.toString());
    questions.forEach(({ filter }, index) => {
      if (authors[index]?.has(event.pubkey) !== false && matchFilter(filter, event))
        matches[index]?.push(event);
    });
  }
  for (const [index, question] of questions.entries()) {
    const found = (matches[index] ?? []).reverse().slice(0, question.filter.limit);
    question.expected = {
      count: found.length,
      events: question.verb === 'REQ' ? fingerprint(found) : undefined,
    };
  }
}

export async function questionsFor(work: Work, storeSize: number): Promise<QuestionSet[]> {
  const { smallStore } = work.scale;
  const file = await cached(
    join(work.directory, `questions-${smallStore}-${storeSize}.json`),
    async (draft) => {
      const small = [...linesOf(await work.history(smallStore))];
      const sets = makeSets(small.map((line) => JSON.parse(line.toString())));
      answer(
        sets.flatMap(({ questions }) => questions),
        await work.history(storeSize),
      );
      writeFileSync(draft, JSON.stringify(sets));
    },
  );
  return JSON.parse(readFileSync(file, 'utf8'));
}
