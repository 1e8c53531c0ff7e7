// Reads and checks the event (kind 3417) that names a game's module.

import { isHex64 } from '../hex.js';
import { type EventTemplate, tagsNamed, tagValue } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import { invalid, type Refusal } from '../nostr/refusal.js';

/** What a kind 3417 event says. */
export interface RuleSystem {
  game: string;
  /** The SHA-256 of the module: the `x` tag. */
  digest: string;
  abi: string;
  urls: string[];
  spec?: { digest: string; url?: string };
  source?: { url: string; commit: string };
  /** What `inspect` found. The tag is rulekeep's own, so one of another form is ignored. */
  report?: { digest: string; url?: string };
  content: string;
}

const MAX_CONTENT_BYTES = 4096;

export const GAME: RegExp = /^[a-z][a-z0-9]{0,31}$/;
const ABI = /^[\x21-\x7e]{1,64}$/;
/** Controls other than tab, LF and CR, and the marks that reorder text. */
export const FORBIDDEN_IN_CONTENT: RegExp = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/u;

function checkTagCounts(event: EventTemplate): string | undefined {
  for (const name of ['game', 'x', 'abi', 'nonce']) {
    const count = tagsNamed(event, name).length;
    if (count !== 1) return `needs exactly one ${name} tag, not ${count}`;
  }
  for (const name of ['spec', 'source']) {
    if (tagsNamed(event, name).length > 1) return `takes at most one ${name} tag`;
  }
  if (tagsNamed(event, 'expiration').length > 0) return 'is permanent and takes no expiration tag';
  return undefined;
}

function checkContent(content: string): string | undefined {
  const bytes = new TextEncoder().encode(content).length;
  if (bytes > MAX_CONTENT_BYTES) return `takes at most ${MAX_CONTENT_BYTES} bytes of content, not ${bytes}`;
  const forbidden = FORBIDDEN_IN_CONTENT.exec(content)?.[0];
  if (forbidden === undefined) return undefined;
  const codePoint = forbidden.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
  return `takes no control or bidirectional character in its content, and this has U+${codePoint}`;
}

function malformed(reason: string): Refusal {
  return invalid(`a Rule System ${reason}`, 'malformed-rule-system');
}

/** Checks the tags and the content; not the id, the signature or the work. Reasons never quote the event. */
export function parseRuleSystem(event: EventTemplate): RuleSystem | Refusal {
  if (event.kind !== Kind.ruleSystem) return malformed(`is kind ${Kind.ruleSystem}, not ${event.kind}`);
  const fault = checkTagCounts(event) ?? checkContent(event.content);
  if (fault !== undefined) return malformed(fault);

  const game = tagValue(event, 'game') ?? '';
  const digest = tagValue(event, 'x');
  const abi = tagValue(event, 'abi') ?? '';
  const urls = tagsNamed(event, 'url').map((tag) => tag[1] ?? '');
  if (!GAME.test(game)) {
    return malformed('needs a game of 1 to 32 lowercase letters and digits that starts with a letter');
  }
  if (!isHex64(digest)) return malformed('needs an x tag of 64 lowercase hex characters');
  if (!ABI.test(abi)) return malformed('needs an abi of 1 to 64 printable ASCII characters without spaces');
  if (urls.includes('')) return malformed('takes no empty url tag');
  const ruleSystem: RuleSystem = { game, digest, abi, urls, content: event.content };

  const [spec] = tagsNamed(event, 'spec');
  if (spec) {
    if (!isHex64(spec[1])) return malformed('needs 64 lowercase hex characters in its spec tag');
    ruleSystem.spec = spec[2] ? { digest: spec[1], url: spec[2] } : { digest: spec[1] };
  }
  const [source] = tagsNamed(event, 'source');
  if (source) {
    if (!source[1] || !source[2]) return malformed('needs a URL and a commit in its source tag');
    ruleSystem.source = { url: source[1], commit: source[2] };
  }
  const [, report, url] = tagsNamed(event, 'report')[0] ?? [];
  if (isHex64(report)) ruleSystem.report = url ? { digest: report, url } : { digest: report };
  return ruleSystem;
}
