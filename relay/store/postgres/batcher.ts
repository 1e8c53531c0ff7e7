interface Waiting<Question, Answer> {
  question: Question;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/**
 * Makes one round trip of many calls. One is in flight; the next takes what arrived meanwhile, in order, so an answer
 * is never older than its question. Callers bound what they leave waiting.
 */
export class Batcher<Question, Answer> {
  private readonly waiting: Waiting<Question, Answer>[] = [];
  private isBusy: boolean = false;

  constructor(
    private readonly send: (questions: Question[]) => Promise<Answer>,
    private readonly maxWeight: number = Number.POSITIVE_INFINITY,
    private readonly weigh: (question: Question) => number = () => 1,
  ) {}

  /** Resolves with the answer to the whole batch. */
  ask(question: Question): Promise<Answer> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ question, resolve, reject });
      if (this.isBusy) return;
      this.isBusy = true;
      // After this turn's other sockets have been read.
      setImmediate(() => this.sendAll());
    });
  }

  private async sendAll(): Promise<void> {
    while (this.waiting.length > 0) {
      let weight = 0;
      const last = this.waiting.findIndex(({ question }) => {
        weight += this.weigh(question);
        return weight >= this.maxWeight;
      });
      const batch = this.waiting.splice(0, last < 0 ? this.waiting.length : last + 1);
      try {
        const answer = await this.send(batch.map(({ question }) => question));
        for (const { resolve } of batch) resolve(answer);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.isBusy = false;
  }
}
