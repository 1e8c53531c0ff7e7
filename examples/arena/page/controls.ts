// Asks the player for a word or a move.

import { stepFrom } from '../island.js';
import { type Arena, isMove, type Move } from '../rules.js';
import { byId, show } from './dom.js';

const KEYS: Record<string, Move> = {
  arrowup: 'north',
  arrowright: 'east',
  arrowdown: 'south',
  arrowleft: 'west',
  w: 'north',
  d: 'east',
  s: 'south',
  a: 'west',
  ' ': 'wait',
};

export function askWord(suggestion: string): Promise<string> {
  const input = byId<HTMLInputElement>('word-input');
  input.value = suggestion;
  show('start');
  show('story', 'The island is not drawn until you give your word.');
  input.focus();
  input.select();
  return new Promise((resolve) => {
    byId('start').addEventListener('submit', (event) => {
      event.preventDefault();
      byId('start').hidden = true;
      resolve(input.value.toWellFormed());
    });
  });
}

export function askMove(arena: Arena): Promise<Move> {
  const listening = new AbortController();
  const { signal } = listening;
  return new Promise((resolve) => {
    function choose(move: unknown): void {
      if (!isMove(move)) return;
      const walks = move !== 'wait' && move !== 'resign';
      if (walks && stepFrom(arena.island, arena.hero.square, move) === undefined) return;
      listening.abort();
      resolve(move);
    }
    function onClick({ target, detail }: MouseEvent): void {
      // After a mouse click, space should wait and not press the same button again.
      if (detail > 0 && target instanceof HTMLButtonElement) target.blur();
      if (target === byId('resign')) byId<HTMLDialogElement>('resigning').showModal();
      else choose(target instanceof HTMLButtonElement ? target.value : (target as SVGElement).dataset.move);
    }
    byId('game').addEventListener('click', onClick, { signal });
    addEventListener('keydown', (event) => choose(moveOfKey(event)), { signal });
  });
}

function moveOfKey(event: KeyboardEvent): Move | undefined {
  if (event.ctrlKey || event.metaKey || event.altKey || byId<HTMLDialogElement>('resigning').open)
    return undefined;
  if (event.key === ' ' && event.target instanceof HTMLButtonElement) return undefined;
  return KEYS[event.key.toLowerCase()];
}

export function enableControls(isEnabled: boolean): void {
  byId<HTMLFieldSetElement>('controls').disabled = !isEnabled;
  byId<HTMLButtonElement>('resign').disabled = !isEnabled;
}

// The keys must not scroll the page while the house is answering either.
addEventListener('keydown', (event) => {
  if (!byId<HTMLFieldSetElement>('controls').disabled && moveOfKey(event)) event.preventDefault();
});
