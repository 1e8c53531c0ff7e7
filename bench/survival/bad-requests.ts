// Makes malformed and odd HTTP requests, none of which may get a server error.

import { readExampleModule } from '../../client/rules/example-game.js';
import { inspectProfile } from '../../shared/module/wasm-profile.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { hasValidSignature } from '../../shared/nostr/signature.js';
import { type Account, account, now, sha256, sign } from '../../test/support/events.js';
import { nostrHeader, uploadTags, uploadToken } from '../../test/support/tokens.js';
import { headerSafe, mutateBytes, mutateJson, mutateTags, ODD_TEXTS } from './mutations.js';
import { type Ask, ask, type Reply, UPLOADER } from './peers.js';
import type { Random } from './random.js';
import type { Target } from './target.js';
import { type Trial, times } from './trial.js';

interface BadRequest extends Ask {
  path: string;
  /** Beyond having a status below 500. */
  isRight?(reply: Reply): boolean;
}

type Maker = (random: Random, target: Target) => BadRequest;

export const ADMIN: Account = account('survival admin');
const AT_ONCE = 8;
const MODULE: Buffer = Buffer.from(await readExampleModule());
const METHODS: readonly string[] = [
  ...['banpubkey', 'unbanpubkey', 'allowpubkey', 'unallowpubkey', 'banevent', 'allowevent', 'allowkind'],
  ...['disallowkind', 'blockip', 'unblockip', 'listbannedpubkeys', 'listblockedips', 'supportedmethods'],
  ...['unbanevent', 'withholdblob', 'releaseblob', 'listchanges'],
];

/** Judged apart from the server's own parser. */
function grants(header: string, digest: string): boolean {
  try {
    const token = JSON.parse(Buffer.from(header.trim().slice('Nostr'.length), 'base64').toString());
    const { id } = sign(UPLOADER, token);
    const has = (name: string, passes: (value: string) => boolean): boolean =>
      token.tags.some((tag: string[]) => tag[0] === name && passes(tag[1] ?? ''));
    const isFresh = has('expiration', (value) => Number(value) > now());
    const isFor = has('t', (value) => value === 'upload') && has('x', (value) => value === digest);
    return id === token.id && hasValidSignature(token) && token.kind === Kind.blossomAuth && isFresh && isFor;
  } catch {
    return false;
  }
}

function encodePath(bytes: Buffer): string {
  return bytes
    .toString('latin1')
    .replace(/[^\x21-\x7e]/g, (byte) => `%${Buffer.from(byte, 'latin1').toString('hex')}`);
}

export const REQUEST_MAKERS = {
  'authorization headers'(random, { blob }): BadRequest {
    const digest = sha256(blob);
    const tags = [...uploadTags(digest), ['server', '127.0.0.1']];
    const token = sign(UPLOADER, {
      kind: Kind.blossomAuth,
      tags: random.oneIn(4) ? mutateTags(random, tags) : tags,
    });
    const authorization = random.pick<() => string>([
      () => `Nostr ${Buffer.from(mutateJson(random, token)).toString('base64')}`,
      () => headerSafe(mutateBytes(random, Buffer.from(nostrHeader(token)))),
      () =>
        nostrHeader(
          random.oneIn(2)
            ? { ...token, sig: random.hex(64) }
            : sign(UPLOADER, { ...token, tags: mutateTags(random, tags) }),
        ),
    ])();
    const headers = { authorization, 'x-sha-256': digest, 'x-content-length': `${blob.length}` };
    return {
      path: '/upload',
      method: 'HEAD',
      headers,
      isRight: ({ status }) => status >= 400 || grants(authorization, digest),
    };
  },
  ranges(random, { blob }): BadRequest {
    const position = (): string =>
      random.pick(['', '0', '999', '1000', `${random.below(1100)}`, `${random.below(1100)}`, '9'.repeat(25)]);
    const text = Buffer.from(
      `bytes=${times(random.pick([1, 1, 2, 3, 17]), () => `${position()}-${position()}`)}`,
    );
    const headers: Record<string, string> = {
      range: headerSafe(random.oneIn(2) ? mutateBytes(random, text) : text),
    };
    if (random.oneIn(4)) {
      const name = random.pick([
        'if-range',
        'if-match',
        'if-none-match',
        'host',
        'x-forwarded-for',
        'accept',
      ]);
      headers[name] = headerSafe(mutateBytes(random, Buffer.from(`"${sha256(blob)}"`)));
    }
    const isRight = ({ status, headers: answered, body }: Reply): boolean => {
      const [start = 0, end = 0, size] = (answered['content-range']?.match(/\d+/g) ?? []).map(Number);
      if (status !== 206) return status !== 200 || body.equals(blob);
      return size === blob.length && start <= end && end < size && body.equals(blob.subarray(start, end + 1));
    };
    return { path: `/${sha256(blob)}`, headers, isRight };
  },
  modules(random): BadRequest {
    const head = random.oneIn(2) ? 600 : MODULE.length;
    const body = Buffer.concat([mutateBytes(random, MODULE.subarray(0, head)), MODULE.subarray(head)]);
    // The reader that `publish` and `verify` use must return a verdict, whatever it is given.
    inspectProfile(body);
    const headers = { authorization: uploadToken(UPLOADER, body), 'content-type': 'application/wasm' };
    const isValid = WebAssembly.validate(body);
    return {
      path: '/upload',
      method: 'PUT',
      headers,
      body,
      isRight: ({ status }) => (isValid ? status < 300 : status === 415),
    };
  },
  paths(random, { events, blob }): BadRequest {
    const { id, pubkey } = random.pick(events);
    const odd = (): string =>
      encodeURIComponent(random.pick([...ODD_TEXTS, id, pubkey, 'sanki']).toWellFormed());
    const page = random.pick([
      ...[
        '/',
        '/games',
        '/status',
        '/metrics',
        '/readyz',
        '/upload',
        `/assets/${odd()}`,
        `/${sha256(blob)}.${odd()}`,
      ],
      ...[`/rules/${id}`, `/rules/${id}/event.json`, `/rules/${odd()}`, `/list/${UPLOADER.pubkey}`],
      ...[`/games/${id}`, `/games/${id}/events.jsonl`, `/games/${odd()}`],
    ]);
    const query = times(random.below(3), () => `${random.pick(PARAMETERS)}=${odd()}`).join('&');
    const text = Buffer.from(`${page.slice(1)}?${query}`);
    return {
      path: `/${encodePath(random.oneIn(2) ? mutateBytes(random, text) : text)}`,
      method: random.oneIn(10) ? random.pick(['HEAD', 'POST', 'PUT', 'DELETE', 'OPTIONS', 'TRACE']) : 'GET',
      headers: { accept: random.pick(['text/html', 'text/html', 'application/nostr+json', '*/*']) },
      isRight: ({ headers, body }) =>
        !(headers['content-type']?.includes('html') && body.includes('<script>alert')),
    };
  },
  'NIP-86 calls'(random, { port }): BadRequest {
    const subject = random.pick([random.hex(), random.below(65_536), `192.0.2.${random.below(256)}`]);
    const body = mutateJson(random, { method: random.pick(METHODS), params: [subject, 'a reason'] });
    const tags = [
      ['u', `http://127.0.0.1:${port}`],
      ['method', 'POST'],
      ['payload', sha256(body)],
    ];
    const signer = random.oneIn(10) ? UPLOADER : ADMIN;
    const token = sign(signer, {
      kind: Kind.httpAuth,
      tags: random.oneIn(5) ? mutateTags(random, tags) : tags,
    });
    const headers = { authorization: nostrHeader(token), 'content-type': 'application/nostr+json+rpc' };
    return {
      path: '/',
      method: 'POST',
      headers,
      body,
      isRight: ({ status }) => signer === ADMIN || status === 401,
    };
  },
} satisfies Record<string, Maker>;

const PARAMETERS: readonly string[] = [
  'q',
  'game',
  'publisher',
  'module',
  'rules',
  'after',
  'limit',
  'cursor',
  'since',
  'until',
];

export async function sendRequests(
  trial: Trial,
  target: Target,
  name: keyof typeof REQUEST_MAKERS,
  count: number,
  tally: (answer: string) => void,
): Promise<void> {
  let made = 0;
  const lane = async (): Promise<void> => {
    while (made < count) {
      const number = ++made;
      const { path, isRight, ...request } = REQUEST_MAKERS[name](trial.random, target);
      const shown = (): string =>
        `input ${number}, ${path.slice(0, 200)} ${JSON.stringify(request.headers).slice(0, 200)}`;
      try {
        const reply = await ask(target.port, path, { ...request, agent: target.agent });
        tally(`${reply.status}`);
        if (reply.status >= 500 || isRight?.(reply) === false)
          trial.expect(false, `${reply.status} for ${shown()}: ${reply.body.subarray(0, 100)}`);
      } catch (error) {
        trial.expect(false, `${error} for ${shown()}`);
      }
    }
  };
  await Promise.all(times(AT_ONCE, lane));
}
