// Prints every problem on stderr as it is found, and keeps the first ones for `--json`.

import { printable } from '../../shared/printable.js';
import type { Reporter } from '../../storage/reporter.js';
import { type Io, print } from '../io.js';
import { createProgress, type Progress } from './progress.js';

const MAX_LISTED_PROBLEMS = 1000;

export class TerminalReporter<Problem> implements Reporter<Problem> {
  private readonly problems: Problem[] = [];
  private readonly line: Progress;

  constructor(
    private readonly io: Io,
    private readonly describe: (problem: Problem) => string,
  ) {
    this.line = createProgress(io.stderr);
  }

  progress(text: string, fraction?: number): void {
    this.line.update(text, fraction);
  }

  problem(problem: Problem): void {
    if (this.problems.length < MAX_LISTED_PROBLEMS) this.problems.push(problem);
    this.line.clear();
    print(this.io.stderr, printable(this.describe(problem), 2000));
  }

  /** Awaits the work, and prints its result on stdout. */
  async conclude<Result extends object>(
    work: Promise<Result>,
    json: boolean | undefined,
    summary: (result: Result) => string,
  ): Promise<Result> {
    const result = await work.finally(this.line.clear);
    print(this.io.stdout, json ? JSON.stringify({ ...result, problems: this.problems }) : summary(result));
    return result;
  }
}
