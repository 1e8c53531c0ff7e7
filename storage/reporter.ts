// How long work tells of itself while it runs.

export interface Reporter<Problem> {
  progress(text: string, fraction?: number): void;
  problem(problem: Problem): void;
}
