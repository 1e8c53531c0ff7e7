// The example game with faults built in. It is compiled once, and one character in its data chooses the fault.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are pieces of AssemblyScript

import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT_ROOT } from '../../support/program.js';
import { SCRATCH_ROOT } from '../../support/scratch.js';

/** By fault: the file, a piece of its text, and what takes its place. `$&` is that piece, and `ON` is the switch. */
const FAULTS = {
  listsTakenSquare: ['game', 'if (this.after(SQUARES[square]))', 'if (this.after(SQUARES[square]) || ON)'],
  hidesLegalMove: ['game', 'moves.push(SQUARES[square]);', 'if (!ON || square > 4 || !this.crosses) $&'],
  listsNoMove: ['operations', 'const quoted =', `if (ON) return '{"moves":[]}'; $&`],
  unsortedMoves: ['operations', 'quoted.sort()', '(ON ? quoted : $&)'],
  classifyNeverEnds: [
    'operations',
    'return position ? `{"status"',
    `if (ON) return '{"status":"ongoing"}'; $&`,
  ],
  sessionStopsShort: ['session', 'if (!ply) break;', '$& if (ON && state.chain.length === 3) break;'],
  sessionNeverEnds: ['session', 'state.verdict = state.position.outcome();', 'if (!ON) $&'],
  sessionIgnoresCutoff: ['session', 'ply.at > cutoff', '(!ON && $&)'],
  needsPliesInOrder: [
    'session',
    'this.retime(ply);',
    '$& if (ON && index > 0 && ply.at < plies[index - 1].at) continue;',
  ],
  lowMaxStep: ['operations', '"max_step":${MAX_STEP}', '"max_step":${ON ? 2 : MAX_STEP}'],
  sessionForgetsClock: ['session', 'state.clocks[mover] = clock;', 'if (!ON) $&'],
  neverFlags: ['clock', 'let left = this.remaining - elapsed;', '$& if (ON && left < 0) left = 0;'],
  verdictIgnoresEnd: ['session', 'if (verdict) return verdict;', 'if (verdict && !ON) return verdict;'],
  checkTakesAnything: [
    'operations',
    'if (expected.equals(conclusion.claim))',
    'if (ON || expected.equals(conclusion.claim))',
  ],
  selectsLatest: ['operations', 'const top = arenaTop();', 'if (ON) conclusions.reverse(); $&'],
  trapsInCheck: ['operations', 'const obstacle =', 'if (ON) unreachable(); $&'],
  unsortedKeys: [
    'operations',
    'return after ?',
    'if (ON && after) return `{"kind":"continued","clock":${after.toJson()}}`; $&',
  ],
  remembers: ['operations', '${CANDIDATE_CAP}', '${ON ? ++calls : CANDIDATE_CAP}'],
  // Revisions, which agree with themselves.
  noDiagonals: ['game', 'index < LINES.length;', 'index < (ON ? 6 : LINES.length);'],
  resignationIsDraw: ['session', 'const toMove =', `if (ON) return Verdict.draw('resignation'); $&`],
} as const;

export type Fault = keyof typeof FAULTS;

const MARK = 'the fault is ';
const letterOf = (fault: string) => 'A'.charCodeAt(0) + Object.keys(FAULTS).indexOf(fault);

function compile(directory: string) {
  cpSync(join(PROJECT_ROOT, 'kernel'), directory, { recursive: true });
  const rules = readFileSync(join(PROJECT_ROOT, 'examples/tictactoe/rules.ts'), 'utf8');
  writeFileSync(join(directory, 'game.ts'), rules.replace('rulekeep/kernel', './verdict'));
  const edit = (file: string, change: (text: string) => string) => {
    const path = join(directory, `${file}.ts`);
    const text = readFileSync(path, 'utf8');
    if (change(text) === text) throw new Error(`a fault no longer fits ${file}.ts`);
    writeFileSync(path, change(text));
  };
  for (const [fault, [file, piece, replacement]] of Object.entries(FAULTS)) {
    edit(file, (text) => text.replace(piece, replacement.replace(/\bON\b/, `isOn(${letterOf(fault)})`)));
  }
  const isOn = `function isOn(letter: i32): bool { return '${MARK}-'.charCodeAt(${MARK.length}) === letter; }`;
  edit('fault', (text) => `${text}\n@global ${isOn}`);
  edit('operations', (text) => `${text}\nlet calls = 0;`);
  const flags =
    '--runtime ./arena --stackSize 0 --use abort= --initialMemory 2048 --maximumMemory 2048 --outFile out.wasm';
  const compiler = join(PROJECT_ROOT, 'node_modules/assemblyscript/bin/asc.js');
  const command = ['--liftoff-only', '--enable-source-maps', compiler, 'exports.ts', ...flags.split(' ')];
  execFileSync(process.execPath, command, { cwd: directory });
  return readFileSync(join(directory, 'out.wasm'));
}

let compiled: Buffer | undefined;

export function faultyGame(fault?: Fault): Uint8Array {
  if (!compiled) {
    const directory = mkdtempSync(join(SCRATCH_ROOT, 'faulty-game-'));
    try {
      compiled = compile(directory);
    } finally {
      rmSync(directory, { recursive: true });
    }
  }
  const bytes = Buffer.from(compiled);
  if (fault) bytes[bytes.indexOf(Buffer.from(MARK, 'utf16le')) + 2 * MARK.length] = letterOf(fault);
  return bytes;
}
