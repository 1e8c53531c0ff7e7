// A transport that puts every request to two engines, and checks what must hold for every response.

import { attempt } from '../../client/network/attempt.js';
import { Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import type { Host, KernelTransport } from '../../shared/module/host.js';
import { counted, printable } from '../../shared/printable.js';
import { demandOfModule, type Findings } from './findings.js';

/** The requests that are made again at the end: the first, and then one of so many, up to a size. */
const REPEAT = { first: 20, every: 97, maxLength: 4 * 1024 * 1024 };

/** Reads the text itself, since parsing would lose the order of keys and the digits of large numbers. */
export function faultOfForm(text: string): string | undefined {
  if (parseJson(text) === undefined) return 'is not JSON';
  const lastKeys: (Buffer | undefined)[] = [];
  for (let at = 0; at < text.length; at++) {
    const character = text[at] as string;
    if (character === '{') lastKeys.push(undefined);
    else if (character === '}') lastKeys.pop();
    else if (character <= ' ') return 'has white space';
    else if (character === '"') {
      const start = at;
      for (at++; text[at] !== '"'; at++) if (text[at] === '\\') at++;
      if (text[at + 1] !== ':') continue;
      const name = text.slice(start, at + 1);
      const key = Buffer.from(JSON.parse(name));
      if ((lastKeys.pop()?.compare(key) ?? -1) >= 0) return `has the key ${printable(name, 60)} out of order`;
      lastKeys.push(key);
    }
  }
  return undefined;
}

/** Both texts from just before the place where they part. */
function contrast(one: string, other: string): [string, string] {
  let at = 0;
  while (at < one.length && one[at] === other[at]) at++;
  const from = Math.max(at - 40, 0);
  const part = (text: string): string => (from > 0 ? '…' : '') + printable(text.slice(from), 120);
  return [part(one), part(other)];
}

/** V8's answers count. The second engine is asked until it disagrees or gives no answer. */
export class TwoEngines implements KernelTransport {
  private second?: Host;
  private responses = 0;
  private readonly kept: { request: string; response: string }[] = [];
  private keptLength = 0;

  constructor(
    private readonly v8: Host,
    second: Host | Failure,
    private readonly findings: Findings,
  ) {
    if (second instanceof Failure) this.giveUp(second);
    else this.second = second;
  }

  async abi(): Promise<string> {
    const abi = await this.v8.abi();
    await this.compare(abi, (host) => host.abi());
    return abi;
  }

  async call(bytes: Uint8Array): Promise<string> {
    const request = Buffer.from(bytes).toString();
    this.findings.request = request;
    const response = await this.v8.call(request);
    const fault = faultOfForm(response);
    if (fault) this.findings.note('form', 'failed', `a response ${fault}`, request);
    else this.findings.pass('form');
    this.keep(request, response);
    await this.compare(response, (host) => host.call(request), request);
    return response;
  }

  /** A module that remembers would judge a game by what else its client has asked. */
  async askAgain(): Promise<void> {
    for (const { request, response } of this.kept.toReversed()) {
      this.findings.request = request;
      const again = await this.v8.call(request);
      demandOfModule(
        again === response,
        () => `a request got ${contrast(response, again).join(', and later ')}`,
      );
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.v8.close(), this.second?.close()]);
  }

  private keep(request: string, response: string): void {
    const length = this.keptLength + request.length + response.length;
    const isDue = this.responses < REPEAT.first || this.responses % REPEAT.every === 0;
    if (!isDue || length > REPEAT.maxLength) return;
    this.kept.push({ request, response });
    this.keptLength = length;
  }

  private async compare(
    expected: string,
    ask: (host: Host) => Promise<string>,
    request?: string,
  ): Promise<void> {
    this.responses++;
    const { second, findings } = this;
    if (!second) return;
    const answer = await attempt(ask(second));
    if (answer === expected) {
      return findings.pass(
        'engines',
        `V8 and polywasm give the same bytes in ${counted(this.responses, 'response')}`,
      );
    }
    this.second = undefined;
    await second.close();
    if (answer instanceof Failure) return this.giveUp(answer, request);
    findings.note(
      'engines',
      'failed',
      `V8 gives ${contrast(expected, answer).join(', and polywasm ')}`,
      request,
    );
  }

  private giveUp({ message }: Failure, request?: string): void {
    const detail = `polywasm could not run it, which shows no fault of the module (${message})`;
    this.findings.note('engines', 'unknown', detail, request);
  }
}
