// Goes through the sources of `check --repair`, and says what each gave.

import { Failure } from '../../shared/failure.js';
import { counted } from '../../shared/printable.js';
import type { BackupRemains } from '../../storage/backup/remains.js';
import type { SideFile } from '../../storage/recovery/account/side-file.js';
import type { Checker } from '../../storage/recovery/check.js';
import type { Stores } from '../../storage/stores.js';
import { BackupMender } from './from-backup.js';
import { mendFromRelay } from './from-relay.js';
import { type Outcomes, TakeBack } from './take-back.js';

export interface Sources {
  /** They are read before any server is asked. */
  backups: readonly BackupRemains[];
  sources: readonly string[];
  sideFile: SideFile;
  /** What cannot be mended is given up. */
  acceptLoss?: boolean;
}

/** False if a relay could not be asked for a lost event, and so may hold it. */
export async function mendFromSources(
  stores: Stores,
  { backups, sources, sideFile, acceptLoss }: Sources,
  { checkSignature, absentModules, reporter, found }: Checker,
): Promise<boolean> {
  const takeBack = await TakeBack.open(stores, checkSignature);
  const remark = (detail: string): void => reporter.problem({ subject: 'event', detail, repaired: false });
  const remarkOn = (error: unknown, rest: string): false => {
    if (!(error instanceof Failure)) throw error;
    remark(error.message + rest);
    return false;
  };
  /** A later source may have the game whole. */
  const refusals = new Map<string, string>();
  const tell = (games: Outcomes, source: string): void => {
    for (const [id, outcome] of games) {
      if (outcome.state !== 'taken')
        refusals.set(id, `the game ${id} was not taken back from ${source}: ${outcome.reason}`);
      else if (outcome.copied.length > 0) {
        refusals.delete(id);
        const lacked = `the store lacked ${counted(outcome.copied.length, 'event')} of the game ${id}`;
        found('event', `${lacked}, for which ${source} has its receipt`, true);
      }
    }
  };

  for (const backup of backups) {
    const name = `the backup in ${backup.path}`;
    reporter.progress(`reading ${backup.path}`);
    const mender = new BackupMender(stores, backup, checkSignature, sideFile, takeBack);
    await mender.run(absentModules);
    if (!mender.isOwn)
      remark(
        `nothing shows that ${name} is this store's, so it gave only what the store can show that it held`,
      );
    for (const [noun, count] of Object.entries(mender.taken)) {
      const lacked = `the store lacked ${counted(count, noun.slice(0, -1))} of ${name}`;
      if (count > 0) found(noun === 'blobs' ? 'blob' : 'event', lacked, true);
    }
    tell(mender.games, name);
  }
  let hasAskedAll = true;
  for (const url of sources) {
    const games: Outcomes = new Map();
    try {
      await mendFromRelay(stores.account.losses, url, checkSignature);
      // A source may be there for its blobs alone.
      await takeBack
        ?.fromRelay(url, games)
        .catch((error) => remarkOn(error, '; it may hold games that this store lacks'));
    } catch (error) {
      hasAskedAll = remarkOn(error, acceptLoss ? '; nothing is given up while it is a --source' : '');
    }
    tell(games, url);
  }
  for (const detail of refusals.values()) found('event', detail, false);
  return hasAskedAll;
}
