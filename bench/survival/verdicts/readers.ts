// Asks the product's commands and pages about games, and holds each answer against the truth.
import type { Browser } from 'playwright-core';
import type { ReplayResult } from '../../../games/replay/reading.js';
import { verdictTitle } from '../../../server/pages/wording.js';
import type { Operator } from '../damage/operator.js';
import { HANG_MS } from '../trial.js';
import type { Stage } from './stage.js';
import { type Game, truthOf } from './truth.js';

/** It shows that the flipped bits were where readers look. */
export const MET_DAMAGE = 'readings that met them';

/** What a reader says of a game. */
interface Reading {
  /** The title of the verdict that it confirms. */
  confirmed?: string;
  /** The ids of the claims that it calls false. */
  denied: string[];
  /** It says that a check has failed, as exit code 1 does. */
  isFailed: boolean;
  /** Its own words. */
  text: string;
}

export interface Question {
  reader: string;
  /** The reader has the whole game and a key that counts, so it must confirm a game that is due. */
  hasEvidence: boolean;
  /** What was done to its file. */
  forgery?: string;
}

function readingOf(result: Partial<ReplayResult> | undefined, isFailed: boolean, text: string): Reading {
  const { verdict, isConfirmed, falseClaims = [], outcome, reason = '' } = result ?? {};
  return {
    confirmed: verdict && (isConfirmed || outcome === 'confirmed') ? verdictTitle(verdict) : undefined,
    denied: falseClaims,
    isFailed,
    text: result ? `${outcome}: ${reason}` : text,
  };
}

function faultIn(
  { confirmed, denied, isFailed }: Reading,
  game: Game,
  stage: Stage,
  question: Question,
): string | undefined {
  const { verdict, claims, bar, isDue } = truthOf(game, stage.mishaps);
  if (confirmed && bar) return `confirms ${bar}`;
  if (confirmed && confirmed !== (verdict && verdictTitle(verdict)))
    return 'confirms another verdict than the true one';
  // A claim from after a loss is about the game as the relay then had it.
  const accused = claims.filter(({ id, at }) => denied.includes(id) && at <= (game.failedAt ?? at));
  if (accused.some(({ isTrue }) => isTrue)) return 'calls a true claim false';
  if (isFailed && !bar && denied.length === 0) return 'says that a real game is none';
  if (isDue && question.hasEvidence && !confirmed) return 'does not confirm a game that luck left alone';
  return undefined;
}

export class Readers {
  constructor(
    private readonly stage: Stage,
    private readonly operator: Operator,
    /** Gets the kind of each fault. */
    private readonly onFault: (kind: string) => void,
    private readonly browser?: Browser,
  ) {}

  get hasBrowser(): boolean {
    return this.browser !== undefined;
  }

  /** `replay` or `bundle`. */
  async command(game: Game, question: Question, args: string[]): Promise<void> {
    const { code, stdout, text } = await this.operator.run(...args, '--json');
    const result: ReplayResult | undefined = stdout ? JSON.parse(stdout) : undefined;
    const reading = readingOf(result, code === 1, text);
    // A script goes by the exit code alone.
    if (code === 0 && result?.verdict) reading.confirmed = verdictTitle(result.verdict);
    if (reading.confirmed && code !== 0 && reading.denied.length === 0)
      this.report(game, question, 'confirms a game, and exits with an error', reading);
    this.judge(game, question, reading);
  }

  /** `replay --all`. */
  async all(reader: string, ...flags: string[]): Promise<void> {
    const { stdout, text } = await this.operator.run('replay', '--all', '--json', ...flags);
    const reports = stdout.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
    for (const game of this.stage.games) {
      const {
        replay,
        status,
        reason = text.slice(stdout.length),
      } = reports.find(({ id }) => id === game.session.id) ?? {};
      const reading = readingOf(replay, status === 'non-conforming', `${status ?? 'not listed'}: ${reason}`);
      this.judge(game, { reader, hasEvidence: true }, reading);
    }
  }

  async page(game: Game, question: Question, url: string): Promise<void> {
    const page = await (this.browser as Browser).newPage();
    try {
      page.setDefaultTimeout(HANG_MS);
      if ((await page.goto(url))?.ok() === false)
        return this.judge(game, question, { denied: [], isFailed: false, text: 'there is no page' });
      const box = page.locator('#outcome:not([data-tone=running]), #game > .notice').first();
      if ((await box.innerText()).includes('Not replayed yet')) await page.click('#check');
      const [text, tone] = [await box.innerText(), await box.getAttribute('data-tone')];
      const [, liar = ''] = /false claims? by (both|the first|the second)/.exec(text) ?? [];
      // A page names only the player, and an honest one has made no false claim.
      const denied = truthOf(game, this.stage.mishaps)
        .claims.filter(({ seat }) => seat !== game.cheat && ['both', `the ${seat}`].includes(liar))
        .map(({ id }) => id);
      const confirmed = tone === 'good' ? /(First|Second|Draw).*/.exec(text)?.[0] : undefined;
      this.judge(game, question, { confirmed, denied, isFailed: text.includes('does not conform'), text });
    } finally {
      await page.close();
    }
  }

  private judge(game: Game, question: Question, reading: Reading): void {
    this.stage.meet(question.reader);
    if (this.stage.mishaps.isDamaged && /damaged/.test(reading.text)) this.stage.meet(MET_DAMAGE);
    const fault = faultIn(reading, game, this.stage, question);
    if (fault) this.report(game, question, fault, reading);
  }

  private report(
    game: Game,
    { reader, forgery }: Question,
    fault: string,
    { confirmed, text }: Reading,
  ): void {
    const { trial, mishaps } = this.stage;
    const { verdict } = truthOf(game, mishaps);
    const sides = `true: ${verdict ? verdictTitle(verdict) : 'no verdict'}; said: ${confirmed ?? ''} ${text}`;
    this.onFault(fault);
    trial.expect(
      false,
      `${reader}${forgery ? ` (${forgery})` : ''} ${fault}; ${game.story.join(', ')}; ${sides}`,
    );
  }
}
