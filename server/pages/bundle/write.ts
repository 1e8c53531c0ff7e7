// Writes a bundle as a stream, so that a game of any size takes little memory. zlib packs it on other threads.

import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { pipeline, Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import { html } from 'hono/html';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { printable } from '../../../shared/printable.js';
import { type BlockName, blockLine, headerLine } from '../../../shared/session/bundle.js';
import type { CheckedConclusion, PlayedMove } from '../../../shared/session/replay.js';
import type { GameSession } from '../../../shared/session/session.js';
import { VERSION } from '../../version.js';
import { moveLines, termsLines } from '../board/scoresheet.js';
import { namesIn } from '../names.js';
import { timeText, verdictTitle } from '../wording.js';
import { INSTRUCTIONS } from './instructions.js';

type Some<T> = Iterable<T> | AsyncIterable<T>;

export interface BundleContent {
  session: GameSession;
  /** All that a replay reads, with the Rule System and the receipts. */
  events: Some<NostrEvent>;
  module: Some<Uint8Array>;
  profiles: readonly NostrEvent[];
  /** For a reader without the script. */
  moves: readonly PlayedMove[];
  claims: readonly Pick<CheckedConclusion, 'seat' | 'claimed'>[];
  /** The game has a claim that no receipt among the events covers. */
  lacksReceipt?: boolean;
}

const MAX_STATED_MOVES = 1000;
const MAX_STATED_CLAIMS = 10;

const NO_RECEIPT = `<p class="notice warn">When this file was saved, no receipt covered the last claim of a result.
If the game had only just ended, save it again.</p>
`;

/** They make a line of 76 characters, as in mail. */
const BYTES_PER_LINE = 57;

async function* block(name: BlockName, content: Some<Uint8Array | string>): AsyncGenerator<string> {
  const linesOf = (bytes: Buffer): string => bytes.toString('base64').replace(/.{1,76}/g, '$&\n');
  yield `${blockLine('BEGIN', name)}\n`;
  let rest = Buffer.alloc(0);
  // The pipeline hands its error to whoever reads the last stream.
  for await (const chunk of pipeline(Readable.from(content), createGzip(), () => {})) {
    const bytes = Buffer.concat([rest, chunk]);
    const whole = bytes.length - (bytes.length % BYTES_PER_LINE);
    yield linesOf(bytes.subarray(0, whole));
    rest = bytes.subarray(whole);
  }
  yield `${linesOf(rest)}${blockLine('END', name)}\n`;
}

export async function* jsonLines(events: Some<NostrEvent>): AsyncGenerator<string> {
  for await (const event of events) yield `${JSON.stringify(event)}\n`;
}

async function asset(name: string): Promise<string> {
  const text = await readFile(createRequire(import.meta.url).resolve(`#dist/assets/${name}`), 'utf8');
  if (/<\/(script|style)|<!--/i.test(text)) throw new Error(`${name} would end the element that holds it`);
  return text;
}

/** Only the file's own script and style count, and nothing can be fetched. */
function policyFor(script: string, style: string): string {
  const digestOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  return [
    "default-src 'none'",
    `script-src ${digestOf(script)} 'wasm-unsafe-eval'`,
    `style-src ${digestOf(style)}`,
    'worker-src blob:',
    "form-action 'none'",
    "base-uri 'none'",
    "require-trusted-types-for 'script'",
    'trusted-types sandbox',
  ].join('; ');
}

/** Each line begins with words of ours and holds no line break, so no player's text can pass for a line of the data. */
function statedText({ session, profiles, moves, claims }: BundleContent): string {
  const results = claims
    .slice(0, MAX_STATED_CLAIMS)
    .map(({ seat, claimed }) => printable(`Claimed by the ${seat} player: ${verdictTitle(claimed)}`));
  return [
    ...termsLines(session, namesIn(profiles)),
    ...(results.length > 0 ? results : ['Neither player has claimed a result.']),
    '',
    ...moveLines(moves.slice(0, MAX_STATED_MOVES), session.start),
  ].join('\n');
}

/** The words come first and the script last: an editor shows the words, and a file that is cut short runs nothing. */
export async function* bundleText(content: BundleContent): AsyncGenerator<string> {
  const { session, events, module, profiles, lacksReceipt } = content;
  const [script, worker, style] = await Promise.all([
    asset('bundle.js'),
    asset('sandbox.js'),
    asset('bundle.css'),
  ]);
  const title = await html`A game of ${session.game}, begun ${timeText(session.start)} UTC`;
  yield `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<title>${title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="${policyFor(script, style)}">
</head>
<body>
<main id="main">
<div id="game">
<h1>${title}</h1>
<p class="notice warn"><strong>Unchecked.</strong> This file's script has not run, so what follows is only what the
file states. The words below it say how to check the game without the script.</p>
<pre id="stated">
${await html`${statedText(content)}`}
</pre>
</div>
${lacksReceipt ? NO_RECEIPT : ''}${INSTRUCTIONS}
</main>
<footer><div class="footer-row"><span>Made by rulekeep ${VERSION}</span><span>Times are UTC</span></div></footer>
<script type="text/plain" id="data">
${headerLine(session.id)}
`;
  yield* block('EVENTS', jsonLines(events));
  yield* block('MODULE', module);
  if (profiles.length > 0) yield* block('PROFILES', jsonLines(profiles));
  yield `</script>
<style>${style}</style>
<script type="text/plain" id="worker">${worker}</script>
<script type="module">${script}</script>
</body>
</html>
`;
}
