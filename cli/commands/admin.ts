// `rulekeep admin` calls a NIP-86 method on a running relay.

import type { Command } from 'commander';
import { npubEncode } from 'nostr-tools/nip19';
import { httpClientFor } from '../../client/network/guarded-fetch.js';
import { withSigner } from '../../client/signing/credentials.js';
import { isSubjectOf, METHOD_NAMES } from '../../server/operator/management-methods.js';
import { MANAGEMENT_TYPE } from '../../server/operator/management-route.js';
import { unixSeconds } from '../../shared/clock.js';
import { Failure, messageOf } from '../../shared/failure.js';
import { isHex64, sha256Hex } from '../../shared/hex.js';
import { parseJson } from '../../shared/json.js';
import { isRecord } from '../../shared/nostr/event.js';
import { encodeToken } from '../../shared/nostr/http-token.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { Signatory } from '../../shared/nostr/signer.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl, type ServerUrl } from '../../shared/server-url.js';
import {
  credentialsOf,
  publicKeyFlag,
  SECRET_KEY_HELP,
  type SecretKey,
  secretKeyFlag,
} from '../flags/keys.js';
import { addExample, parseSetting } from '../flags/parsers.js';
import { type Io, print } from '../io.js';

interface AdminFlags {
  relay: ServerUrl;
  key: SecretKey;
  json?: boolean;
}

const TIMEOUT_MS = 30_000;

async function call(
  relay: ServerUrl,
  signer: Signatory,
  method: string,
  params: unknown[],
): Promise<unknown> {
  const body = JSON.stringify({ method, params });
  const tags = [
    ['u', relay.http],
    ['method', 'POST'],
    ['payload', sha256Hex(body)],
  ];
  const token = await signer.sign({ kind: Kind.httpAuth, created_at: unixSeconds(), tags, content: '' });
  const headers = { 'Content-Type': MANAGEMENT_TYPE, Authorization: encodeToken(token) };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const url = new URL(relay.address.replace(/^ws/, 'http'));
  const client = await httpClientFor(url, { named: [relay.origin], signal, idleTimeoutMs: TIMEOUT_MS });
  const request = {
    origin: url.origin,
    path: url.pathname + url.search,
    method: 'POST',
    headers,
    body,
    signal,
  };
  const { status, answer } = await client
    .request(request)
    .then(async (response) => ({
      status: response.statusCode,
      answer: parseJson(await response.body.text()),
    }))
    .catch((error: Error) => {
      throw new Failure('unavailable', `cannot reach ${relay.http}: ${messageOf(error)}`);
    })
    .finally(() => client.destroy());
  if (isRecord(answer) && answer.error) {
    // Another relay may have more methods, so an unknown one is a wrong call only once it is refused.
    const kind = METHOD_NAMES.includes(method) || method === 'supportedmethods' ? 'failed' : 'usage';
    throw new Failure(kind, `the relay refused: ${answer.error}`);
  }
  if (status < 300 && isRecord(answer)) return answer.result;
  throw new Failure('unavailable', `${relay.http} gave no management answer (HTTP ${status})`);
}

function lineOf(item: Record<string, unknown>): string {
  const shown = isHex64(item.pubkey) ? { ...item, pubkey: npubEncode(item.pubkey) } : item;
  return Object.values(shown).join('  ');
}

function describe(result: unknown): string[] {
  if (!Array.isArray(result)) return [result === true ? 'done' : JSON.stringify(result)];
  return result.length === 0
    ? ['none']
    : result.map((item) => (isRecord(item) ? lineOf(item) : String(item)));
}

function subjectOf(method: string, text: string): string | number {
  if (method.endsWith('pubkey') && METHOD_NAMES.includes(method))
    return parseSetting(method, () => publicKeyFlag(text));
  return method.endsWith('kind') && /^\d+$/.test(text) ? Number(text) : text;
}

/** A second subject would else be stored as the reason for the first, and the answer would be "done". */
function refuseSecondSubject(method: string, word: string = ''): void {
  const isKey = method.endsWith('pubkey') && /^npub1\w*$|\.(pub|key)$|^env:\w+$/i.test(word);
  if (!isKey && !word.split(',').some((part) => isSubjectOf(method, part))) return;
  throw new Failure('usage', `${method} takes one at a time, and then a reason; call it once for each`);
}

export async function run(io: Io, name: string, words: string[], flags: AdminFlags): Promise<number> {
  if (/nsec1|ncryptsec1|bunker:\/\//i.test(words.join()))
    throw new Failure('usage', 'that is a secret key; give its npub');
  const method = name.toLowerCase();
  const [subject, ...reason] = words;
  refuseSecondSubject(method, reason[0]);
  const params: unknown[] = subject === undefined ? [] : [subjectOf(method, subject)];
  if (reason.join('') !== '') params.push(reason.join(' '));
  const result = await withSigner(
    await credentialsOf(io, flags.key),
    (signer) => call(flags.relay, signer as Signatory, method, params),
    [Kind.httpAuth],
  );
  print(
    io.stdout,
    flags.json
      ? JSON.stringify(result)
      : describe(result)
          .map((line) => printable(line, 2000))
          .join('\n'),
  );
  return 0;
}

export function define(command: Command): void {
  command
    .description(
      `Call a NIP-86 method on a running relay that names your key with --admin.\n\nMethods: ${METHOD_NAMES.join(', ')}`,
    )
    .argument('<method>', 'what to do')
    .argument('[words...]', 'the key, kind, address, event, session or digest, and then the reason')
    .requiredOption('--relay <url>', 'the relay', parseServerUrl)
    .requiredOption('--key <key>', `the secret key: ${SECRET_KEY_HELP}`, secretKeyFlag)
    .option('--json', 'print JSON');
  addExample(
    command,
    'rulekeep admin banpubkey npub1... "spam" --relay wss://rules.example.org --key admin.key',
  );
}
