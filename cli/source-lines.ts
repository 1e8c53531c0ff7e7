// Makes a crash's stack name the source. With Node's `--enable-source-maps`, every start would read all the maps.

import { readFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { fileURLToPath } from 'node:url';

const PLACE = /(file:\/\/\S+\.js):(\d+):(\d+)/g;

export function withSourceLines(stack: string): string {
  return stack.replace(PLACE, (place: string, url: string, line: string, column: string): string => {
    try {
      const map = new SourceMap(JSON.parse(readFileSync(new URL(`${url}.map`), 'utf8')));
      const origin = map.findOrigin(Number(line), Number(column));
      if (!('fileName' in origin)) return place;
      return `${fileURLToPath(new URL(origin.fileName, url))}:${origin.lineNumber}:${origin.columnNumber}`;
    } catch {
      // A file outside the bundle has no map.
      return place;
    }
  });
}
