// Turns the findings of `inspect`, which speak of the ABI, into places in the rules that the module was built from.

import { SourceMap } from 'node:module';
import type { Report } from '../inspect/report.js';
import type { RulesSource } from './compile.js';

const method = (name: string): RegExp => new RegExp(`^\\s*(static\\s+)?${name}\\s*\\(.*\\)\\s*:`);

/** By the words of a finding. The first that fits counts. */
const SUSPECTS: readonly [finding: RegExp, place: RegExp | undefined, advice: string][] = [
  [/^describe: game /, /\bGAME\b/, 'this is no name for a game'],
  [/first player must be/, method('toMove'), 'Seat.First starts'],
  [/invalid_position/, method('parse'), 'parse() must take INITIAL_POSITION, and all that toString() writes'],
  [/JSON/, undefined, 'keep quotes, backslashes and line breaks out of positions and moves'],
  [/stopped after/, undefined, 'a loop may never end'],
  [
    /lists no move/,
    method('outcome'),
    'where no move is legal, the game must end or have a move such as pass',
  ],
  [/^moves: .*(twice|no ply can)/, method('legalMoves'), 'list each move once, as 1 to 256 characters'],
  [
    /^moves: .*(legal_moves lists|does not list)/,
    method('legalMoves'),
    'list just the moves that after() takes',
  ],
  [/max_step/, /\bMAX_STEP\b/, 'outcome() must end every game within this many moves of each player'],
  [
    /^status: classify/,
    method('outcome'),
    'the game must start open, and toString() must hold all that this needs',
  ],
  [/status cannot be/, method('outcome'), 'a verdict’s word is 1 to 32 lowercase letters'],
  [/^sessions: /, method('toMove'), 'turns must alternate, and after() must leave its own position as it is'],
  [/^vectors: /, undefined, 'the rules and the vectors above disagree; mend whichever is wrong'],
];

interface Exports {
  memory: WebAssembly.Memory;
  alloc(length: number): number;
  call(address: number, length: number): number;
}

/** Makes the request again, of a build that knows its lines. It is the author's own code, and has been seen to end. */
async function placeOfTrap(source: RulesSource, request: string): Promise<string | undefined> {
  const built = await source.compile(true);
  if (Array.isArray(built)) return undefined;
  const map = new SourceMap(JSON.parse(built.map as string));
  const { instance } = await WebAssembly.instantiate(built.wasm as Uint8Array<ArrayBuffer>, {});
  const { memory, alloc, call } = instance.exports as unknown as Exports;
  const bytes = Buffer.from(request);
  const address = alloc(bytes.length);
  new Uint8Array(memory.buffer).set(bytes, address);
  try {
    call(address, bytes.length);
  } catch (error) {
    const { message, stack = '' } = error as Error;
    const isUnchecked = message === 'unreachable';
    const cause = isUnchecked ? 'an index is out of range, a value is null, or an assertion fails' : message;
    for (const [, offset] of stack.matchAll(/wasm-function\[\d+\]:(0x[\da-f]+)/g)) {
      const entry = map.findEntry(0, Number(offset));
      if (!('originalSource' in entry)) continue;
      const place = source.placeOf(entry.originalSource, entry.originalLine, `it stopped here: ${cause}`);
      if (place) return place;
    }
  }
  return undefined;
}

/** One mistake fails many checks, so this names only the likeliest cause. Undefined if all have passed. */
export async function blameRules(source: RulesSource, { checks }: Report): Promise<string | undefined> {
  const faults = checks.filter(({ outcome }) => outcome !== 'passed');
  const trap = faults.find(({ detail }) => detail.includes('it trapped'));
  if (trap) {
    const place = trap.request === undefined ? undefined : await placeOfTrap(source, trap.request);
    return place ?? source.placeMatching(undefined, 'an index may be out of range, or the memory full');
  }
  const fits = (finding: RegExp): boolean =>
    faults.some(({ name, detail }) => finding.test(`${name}: ${detail}`));
  const [, place, advice = 'these rules did not pass'] = SUSPECTS.find(([finding]) => fits(finding)) ?? [];
  return faults.length > 0 ? source.placeMatching(place, advice) : undefined;
}
