import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decode, npubEncode, nsecEncode } from 'nostr-tools/nip19';
import { getPublicKey } from 'nostr-tools/pure';
import { describe, expect, it, vi } from 'vitest';
import { publicKeyFlag, secretKeyFlag } from '../../../cli/flags/keys.js';
import { rulekeep } from '../../support/command.js';
import { account } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';

const { secretKey, pubkey } = account('owner');
const hex = Buffer.from(secretKey).toString('hex');
const nsec = nsecEncode(secretKey);

function fileWith(content: string | Buffer) {
  const path = join(scratchDirectory(), 'key');
  writeFileSync(path, content);
  return path;
}

describe('a key', () => {
  it.each([hex, hex.toUpperCase(), nsec, `nostr:${nsec}`, ` "${nsec}" `])('is read as typed (%#)', (text) => {
    expect(secretKeyFlag(text)).toEqual(secretKey);
  });

  it.each([
    `\ufeff${nsec}\r\n\r\n`,
    Buffer.from(`\ufeff${hex}\r\n`, 'utf16le'),
    `# not this one: ${'0'.repeat(64)}\nKEY=${hex.toUpperCase()}`,
    JSON.stringify({ nsec, npub: npubEncode(pubkey), pubkey }),
  ])('is read from a file as people save it (%#)', (content) => {
    expect(secretKeyFlag(fileWith(content))).toEqual(secretKey);
  });

  it('is read from a variable, and an nsec stands for its public key', () => {
    vi.stubEnv('SOME_KEY', nsec);
    expect([secretKeyFlag('env:SOME_KEY'), secretKeyFlag('SOME_KEY')]).toEqual([secretKey, secretKey]);
    expect([pubkey, npubEncode(pubkey), fileWith(nsec)].map(publicKeyFlag)).toEqual([pubkey, pubkey, pubkey]);
  });

  it('is refused with the cause, and never quoted', () => {
    const cases = [
      [npubEncode(pubkey), /public key \(npub\)/],
      [fileWith(`npub ${npubEncode(pubkey)}\npubkey ${pubkey}`), /public key \(npub\)/],
      [hex.slice(1), /^that is no key \([^)]*\), and no file or variable has that name$/],
      [`${nsec.slice(0, -2)}qq`, /^a secret key is 64 hex characters or an nsec$/],
      ['0'.repeat(64), /out of range/],
      [fileWith(''), /holds no key/],
      [fileWith(`${hex}\n${pubkey}`), /more than one key/],
      [scratchDirectory(), /cannot read the key file/],
      ['env:UNSET_KEY', /UNSET_KEY is not set/],
    ] as const;
    for (const [text, reason] of cases) expect(() => secretKeyFlag(text)).toThrow(reason);
  });
});

describe('keygen', () => {
  it('prints a matching pair, in a form that serves as a key file', async () => {
    const made = JSON.parse((await rulekeep(['keygen', '--json'])).stdout);
    expect([getPublicKey(decode(made.nsec).data as Uint8Array), decode(made.npub).data]).toEqual([
      made.pubkey,
      made.pubkey,
    ]);
    const { stdout } = await rulekeep(['keygen']);
    expect(stdout).toContain(getPublicKey(secretKeyFlag(fileWith(stdout))));
    expect(stdout).not.toContain(made.pubkey);
  });

  it('keeps the secret off the screen with --out, and never overwrites a key', async () => {
    const out = join(scratchDirectory(), 'my.key');
    const { stdout } = await rulekeep(['keygen', '--out', out]);
    const saved = readFileSync(out, 'utf8');
    expect([stdout.includes('nsec'), stdout.includes(publicKeyFlag(out))]).toEqual([false, true]);
    expect(await rulekeep(['keygen', '--out', out])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('never overwritten'),
    });
    expect(readFileSync(out, 'utf8')).toBe(saved);
  });
});
