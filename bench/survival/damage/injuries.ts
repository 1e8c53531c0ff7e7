// Hurts a copy of a store or of its backup, does what an operator would be told to do, and judges from outside.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../../../shared/json.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { Random } from '../random.js';
import { type Trial, times } from '../trial.js';
import { type InjuryKind, injure } from './injure.js';
import { Operator, type Said } from './operator.js';
import { expectEverything, isEverything, makeSpecimen, type Specimen, visit } from './specimen.js';

/** In the shares in which they are dealt. */
const KINDS: readonly InjuryKind[] = [
  ...times(5, () => 'flipped bit' as const),
  ...times(2, () => 'zeroed page' as const),
  'cut file',
  'missing file',
  "yesterday's file",
];
const OPERATORS = 3;

type Outcome = 'all right' | 'repaired' | 'salvaged whole' | 'salvaged and repaired' | 'backed up again';

class Injured {
  private data: string;
  private readonly backup: string;

  constructor(
    private readonly operator: Operator,
    private readonly specimen: Specimen,
    private readonly root: string,
  ) {
    [this.data, this.backup] = [join(root, 'data'), join(root, 'backup')];
  }

  async mendStore(first: string): Promise<Outcome> {
    const { operator, specimen } = this;
    await this.meet(first);
    let check = await this.check();
    const isSalvaged = check.text.includes('rulekeep salvage');
    if (isSalvaged) {
      const [damaged, data] = [this.data, join(this.root, 'salvaged')];
      this.data = data;
      const { code, text } = await operator.run('salvage', damaged, '--data', data);
      operator.expect(text.includes('recovered'), `salvage ended with ${code}: ${text}`);
      check = await this.check();
      operator.expect(
        code !== 0 || check.code === 0,
        `salvage said that nothing is lost, and check: ${check.text}`,
      );
    }
    if (check.code === 0) {
      await expectEverything(
        operator,
        specimen,
        this.data,
        `check said "whole"${isSalvaged ? ' after salvage' : ''}`,
      );
      return isSalvaged ? 'salvaged whole' : 'all right';
    }
    if (isSalvaged) await this.meet('serve');
    const repair = await this.check('--repair', '--source', this.backup);
    const last = await this.check();
    operator.expect(repair.code === 0, `the repair ended with ${repair.code}: ${repair.text}`);
    operator.expect(repair.code !== 0 || last.code === 0, `after the repair, check said: ${last.text}`);
    if (last.code === 0) await expectEverything(operator, specimen, this.data, 'it was repaired');
    return isSalvaged ? 'salvaged and repaired' : 'repaired';
  }

  async mendBackup(): Promise<Outcome> {
    const { operator, specimen, backup } = this;
    const verified = await operator.run('backup', backup, '--verify');
    if (verified.code !== 0) {
      operator.expect(
        /damaged|no finished backup|has format/.test(verified.text),
        `--verify said: ${verified.text}`,
      );
      const { code } = await operator.run('restore', backup, '--data', join(this.root, 'refused'));
      operator.expect(code !== 0, 'restore took a backup that does not verify');
      const again = await operator.run('backup', backup, '--data', this.data);
      operator.expect(again.code === 0, `a new backup ended with ${again.code}: ${again.text}`);
    }
    const restored = join(this.root, 'restored');
    const { code, text } = await operator.run('restore', backup, '--data', restored);
    operator.expect(code === 0, `restore ended with ${code}: ${text}`);
    await expectEverything(operator, specimen, restored, 'the backup verified');
    return verified.code === 0 ? 'all right' : 'backed up again';
  }

  private async check(...flags: string[]): Promise<Said> {
    const said = await this.operator.run('check', '--data', this.data, ...flags);
    const isNamed = said.code === 0 || /NOT WHOLE|COULD NOT BE CHECKED|rulekeep salvage/.test(said.text);
    this.operator.expect(isNamed, `check ended with ${said.code}, and no advice: ${said.text}`);
    return said;
  }

  /** The first command to come upon the damage. A nightly backup must leave enough for the repair. */
  private async meet(command: string): Promise<void> {
    const { operator, specimen, data } = this;
    if (command === 'serve') await operator.serve(data, (port) => visit(operator, specimen, port));
    if (command === 'backup') {
      const { code, text } = await operator.run('backup', this.backup, '--data', data);
      const all = `${specimen.events.size} events and ${specimen.blobs.length} blobs`;
      operator.expect(code !== 0 || text.includes(all), `backup ended with 0 over a loss: ${text}`);
    }
    if (command !== 'export') return;
    const { code, stdout } = await operator.run('export', '--data', data);
    const events = stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => (parseJson(line) ?? {}) as NostrEvent);
    operator.expect(
      isEverything(operator, specimen, events) || code !== 0,
      `export gave ${events.length} events, and 0`,
    );
  }
}

export async function injuries(trial: Trial): Promise<void> {
  const operators = times(trial.size(OPERATORS, 1), () => new Operator(trial));
  const specimen = await makeSpecimen(operators[0] as Operator);
  const scratch = trial.directory();
  const tally = new Map<string, number>();
  const names = times(trial.size(1000, 20), (number) => `injury ${number}.`);
  const queue = [...names.entries()].filter(([, name]) => name.includes(trial.options.only ?? '')).values();
  async function work(operator: Operator): Promise<void> {
    for (const [number, name] of queue) {
      const random = new Random(`${trial.options.seed}/${name}`);
      const kind = KINDS[number % KINDS.length] as InjuryKind;
      const folder = random.oneIn(5) ? 'backup' : 'data';
      const first = random.pick(['serve', 'check', 'export', 'backup']);
      const root = join(scratch, String(number));
      cpSync(specimen.today, root, { recursive: true });
      operator.story = `${name} ${injure(root, folder, specimen.yesterday, kind, random)}, met by ${first}`;
      const injured = new Injured(operator, specimen, root);
      const outcome = await (folder === 'data' ? injured.mendStore(first) : injured.mendBackup()).catch(
        (error: unknown) => operator.expect(false, String(error)),
      );
      const row = `${folder === 'data' ? 'store' : 'backup'}, ${kind}: ${outcome ?? 'cut short by a fault'}`;
      tally.set(row, (tally.get(row) ?? 0) + 1);
      rmSync(root, { recursive: true });
    }
  }
  await Promise.all(operators.map(work));
  for (const row of [...tally.keys()].sort()) trial.report(`${String(tally.get(row)).padStart(4)} ${row}`);
  trial.report(`${[...tally.values()].reduce((sum, count) => sum + count, 0)} injuries`);
}
