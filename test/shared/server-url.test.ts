import { expect, it } from 'vitest';
import { namesRelay } from '../../shared/server-url.js';

it.each([
  ['wss://relay.example', 'ws://RELAY.example/', true],
  ['wss://relay.example/club', 'https://relay.example:443/club/?token=1', true],
  ['ws://127.0.0.1:7777', 'wss://localhost:7777', true],
  ['ws://localhost:7777', 'ws://[::1]:7777', true],
  ['ws://localhost:7777', 'ws://localhost:7778', false],
  ['ws://localhost', 'ws://127.0.0.1.example', false],
  ['wss://relay.example', 'wss://relay.example/club', false],
  ['wss://relay.example', 'wss://relay.example@other.example', false],
  ['no address', 'no address', false],
  ['wss://relay.example', undefined, false],
])('the relay at %s is named by %s: %s', (relay, address, isNamed) => {
  expect(namesRelay(relay)(address)).toBe(isNamed);
});
