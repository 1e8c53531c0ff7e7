// Reads a setting's text as an integer within bounds.

import { Failure } from './failure.js';
import { printable } from './printable.js';

export function badValue(text: string, expected: string): Failure {
  return new Failure('usage', `"${printable(text, 40)}" is not ${expected}`);
}

export function wholeNumber(
  min: number = 0,
  max: number = Number.MAX_SAFE_INTEGER,
): (text: string) => number {
  return (text) => {
    const value = /^\d+(_\d{3})*$/.test(text.trim()) ? Number(text.replaceAll('_', '')) : Number.NaN;
    if (value >= min && value <= max) return value;
    throw badValue(text, `a whole number from ${min}${max < Number.MAX_SAFE_INTEGER ? ` to ${max}` : ' up'}`);
  };
}
