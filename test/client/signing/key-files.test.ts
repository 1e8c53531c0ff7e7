import { expect, it, vi } from 'vitest';
import { secretKeyFlag } from '../../../cli/flags/keys.js';

const ADDRESS = `bunker://${'ab'.repeat(32)}?relay=wss://relay.example.org&secret=Ab1`;

function keyIn(text: string) {
  vi.stubEnv('SOME_KEY', text);
  return secretKeyFlag('env:SOME_KEY');
}

it.each([
  `<${ADDRESS}>`,
  `\`${ADDRESS}\``,
  `“${ADDRESS}”`,
  ADDRESS.replace('&', '&amp;'),
  ADDRESS.replace(/[?&=]/g, '\\$&'),
])('keeps the secret of the bunker address in %s', (text) => expect(keyIn(text)).toBe(ADDRESS));

it('does not choose between a bunker address and a key', () => {
  expect(() => keyIn(`${ADDRESS}\nncryptsec1${'q'.repeat(60)}`)).toThrow('more than one key');
});
