// What `serve` prints once it listens.

import { isAbsolute, relative, resolve } from 'node:path';
import { npubEncode } from 'nostr-tools/nip19';
import { EXAMPLE_MODULE_PATH } from '../../client/rules/example-game.js';
import { offersPlay } from '../../server/pages/paths.js';
import type { BackendOptions, BackendParts } from '../../server/parts.js';
import { VERSION } from '../../server/version.js';
import { shellWord } from '../../shared/printable.js';
import { RULEKEEP } from './command-name.js';
import { rows } from './rows.js';

function shortPath(path: string): string {
  const fromHere = relative('.', path);
  return fromHere.startsWith('..') || isAbsolute(fromHere) ? resolve(path) : fromHere;
}

export function localUse(keyFile: string | undefined): NonNullable<BackendOptions['localUse']> {
  return {
    program: RULEKEEP,
    module: shortPath(EXAMPLE_MODULE_PATH),
    keyFile: keyFile && shortPath(keyFile),
  };
}

function describeUploads(publishers: readonly string[] = []): string {
  if (publishers.includes('any')) return 'open to every key';
  return publishers.length === 0 ? 'closed' : `open to ${publishers.map(npubEncode).join(', ')}`;
}

function nextSteps({ options, urls }: BackendParts, keyFile: string | undefined): string[] {
  const relay = shellWord((urls.public ?? urls.local).relay);
  if (options.only) return [];
  if (!options.publishers?.length) {
    return [
      '',
      `To open uploads, make a key with "${RULEKEEP} keygen --out my.key" and add --publisher my.key`,
    ];
  }
  const { module, keyFile: key = 'KEY' } = localUse(keyFile);
  return [
    '',
    'Try next, in another terminal:',
    `  ${RULEKEEP} publish ${shellWord(module)} --relay ${relay} --key ${shellWord(key)}`,
    `  ${RULEKEEP} verify ID --relay ${relay}`,
  ];
}

/** What `serve` says once it listens. `keyFile` holds the local key, if there is one. */
export function serveBanner(parts: BackendParts, keyFile: string | undefined): string {
  const { options, urls, stores, signatures } = parts;
  const { key } = parts.relay.receipts;
  const slow =
    options.signatures === 'wasm' ? '' : " (the system's libsecp256k1 takes events about twice as fast)";
  const lines = rows([
    ['relay', options.only !== 'blossom' && `${urls.local.relay} (${parts.relay.role} role)`],
    ['blossom', options.only !== 'relay' && urls.local.http],
    ['public', urls.public?.http],
    ['play', offersPlay(parts) && `${(urls.public ?? urls.local).http}/play`],
    ['events in', stores.description.events],
    ['blobs in', stores.description.blobs],
    ['receipts', options.only !== 'blossom' && key && `signed by ${npubEncode(key)}`],
    ['uploads', options.only !== 'relay' && describeUploads(options.publishers)],
    ['workers', options.worker && String(options.worker.count)],
    ['signatures', signatures.engine + (signatures.engine === 'WebAssembly' ? slow : '')],
  ]);
  return [`rulekeep ${VERSION} is listening`, ...lines, ...nextSteps(parts, keyFile)].join('\n');
}
