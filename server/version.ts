// The release number, read from package.json.

import { createRequire } from 'node:module';

export const VERSION: string = createRequire(import.meta.url)('rulekeep/package.json').version;
