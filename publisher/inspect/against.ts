// Inspects a module beside the one that it revises.

import { hash } from 'node:crypto';
import { attempt } from '../../client/network/attempt.js';
import type { VerifyOptions } from '../../client/rules/check.js';
import { processSandbox } from '../../client/rules/run/sandbox.js';
import { Failure } from '../../shared/failure.js';
import { NoAnswer } from '../../shared/module/errors.js';
import { type Host, hostOver } from '../../shared/module/host.js';
import { openHostIn, type Sandbox } from '../../shared/module/worker.js';
import { withinDepth } from './findings.js';
import type { TrialGame } from './games.js';
import { compareOnRelay, type RelayComparison } from './relay-games.js';
import { type Change, changesBetween, type Disagreement, disagreementIn, type Versions } from './revision.js';
import type { Subject } from './subject.js';

export interface Revision {
  /** The old module's. */
  digest: string;
  /** In `describe`. */
  changes: Change[];
  /** Of the games that were played: how many were compared, and on how many the two disagree. */
  games: number;
  disagreeing: number;
  shortest?: Disagreement;
  relays: RelayComparison[];
  /** Why the comparison stopped early. */
  unknown?: string;
}

type Options = Omit<VerifyOptions, 'id'>;

async function compare(
  revision: Revision,
  hosts: Versions,
  old: Subject,
  games: readonly TrialGame[],
  options: Options,
): Promise<void> {
  revision.changes = changesBetween(
    withinDepth(await hosts.old.describe()),
    withinDepth(await hosts.new.describe()),
  );
  for (const game of games) {
    const found = await disagreementIn(game, hosts);
    revision.games++;
    if (!found) continue;
    revision.disagreeing++;
    if (found.moves.length < (revision.shortest?.moves.length ?? Number.POSITIVE_INFINITY))
      revision.shortest = found;
  }
  for (const relay of new Set(options.relays)) {
    revision.relays.push(
      await compareOnRelay(relay, { id: old.id, digest: revision.digest }, hosts, options),
    );
  }
}

/** Like `withHost`, but a failure says which of the two modules gave no answer. */
async function withVersion(
  name: keyof Versions,
  sandbox: Sandbox,
  bytes: Uint8Array,
  work: (host: Host) => Promise<void>,
): Promise<void> {
  const blame = (error: unknown): never => {
    throw error instanceof NoAnswer ? new NoAnswer(`${error.reason}; this is the ${name} module`) : error;
  };
  const host = await openHostIn(sandbox, bytes).catch(blame);
  const call = (request: Uint8Array): Promise<string> =>
    host.call(Buffer.from(request).toString()).catch(blame);
  await work(hostOver({ ...host, call })).finally(host.close);
}

/** `games` were played with `bytes`. A difference is a result, and so is a module that gives no answer. */
export async function revisionOf(
  old: Subject,
  bytes: Uint8Array,
  games: readonly TrialGame[],
  options: Options,
): Promise<Revision> {
  const revision: Revision = {
    digest: hash('sha256', old.bytes),
    changes: [],
    games: 0,
    disagreeing: 0,
    relays: [],
  };
  const sandbox = processSandbox(options);
  const failure = await attempt(
    withVersion('old', sandbox, old.bytes, (oldHost) =>
      withVersion('new', sandbox, bytes, (newHost) =>
        compare(revision, { old: oldHost, new: newHost }, old, games, options),
      ),
    ),
  );
  return failure instanceof Failure ? { ...revision, unknown: failure.message } : revision;
}

export function isComplete({ unknown, relays }: Revision): boolean {
  return !unknown && relays.every((relay) => !relay.unknown && relay.unchecked.length === 0);
}
