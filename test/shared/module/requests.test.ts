import fc from 'fast-check';
import { expect, it } from 'vitest';
import { encodeRequest } from '../../../shared/module/requests.js';

it('writes a request exactly as JSON.stringify does', () => {
  const value = fc.option(fc.jsonValue({ maxDepth: 1, stringUnit: 'binary' }), { nil: undefined });
  const member = fc.oneof(value, fc.array(value, { maxLength: 70, size: 'max' }));
  fc.assert(
    fc.property(fc.dictionary(fc.string(), member, { maxKeys: 4 }), (request) => {
      expect(Buffer.from(encodeRequest(request)).toString()).toBe(JSON.stringify(request));
    }),
    { seed: 1, numRuns: 100 },
  );
});
