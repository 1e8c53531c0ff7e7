// Why a connection failed, in plain words for the usual mistakes.

import { codeOf, messageOf } from '../../shared/failure.js';

const PLAIN_WORDS: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'nothing listens there (ECONNREFUSED)',
  ENOTFOUND: 'that host name is not known (ENOTFOUND)',
};

export function connectionErrorText(error: unknown): string {
  const message = messageOf(error).trim();
  if (/wrong version number|packet length too long/.test(message)) {
    return 'it does not speak TLS; try ws:// or http://';
  }
  return PLAIN_WORDS[codeOf(error) ?? ''] ?? message;
}
