// Serves the pages' built scripts, styles and icon.

import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { codeOf } from '../../shared/failure.js';

const TYPES: Readonly<Record<string, string>> = {
  js: 'text/javascript; charset=utf-8',
  css: 'text/css; charset=utf-8',
  svg: 'image/svg+xml',
};

/** A worker takes its policy from its own script: it may compile a module, and can reach nothing. */
const POLICY = "default-src 'none'; script-src 'wasm-unsafe-eval'";

interface Asset {
  plain: Uint8Array<ArrayBuffer>;
  gzipped: Uint8Array<ArrayBuffer>;
  headers: { ETag: string } & Record<string, string>;
}

async function readAsset(name: string): Promise<Asset | undefined> {
  const type = TYPES[/^[a-z][a-z-]{0,63}\.(js|css|svg)$/.exec(name)?.[1] ?? ''];
  if (type === undefined) return undefined;
  try {
    const plain = new Uint8Array(
      await readFile(createRequire(import.meta.url).resolve(`#dist/assets/${name}`)),
    );
    const headers = {
      'Content-Type': type,
      'Content-Security-Policy': POLICY,
      'X-Content-Type-Options': 'nosniff',
      'Cache-Control': 'no-cache',
      Vary: 'Accept-Encoding',
      ETag: `W/"${createHash('sha256').update(plain).digest('base64url')}"`,
    };
    return { plain, gzipped: new Uint8Array(await promisify(gzip)(plain)), headers };
  } catch (error) {
    if (codeOf(error) === 'MODULE_NOT_FOUND') return undefined;
    throw error;
  }
}

/** The files of dist/assets, each read once, when it is first asked for. */
export class Assets {
  private readonly loaded: Map<string, Asset> = new Map();

  async serve(name: string, request: Request): Promise<Response> {
    const asset = this.loaded.get(name) ?? (await readAsset(name));
    if (!asset) return new Response('there is no such asset\n', { status: 404 });
    this.loaded.set(name, asset);
    const { headers } = asset;
    if (request.headers.get('If-None-Match') === headers.ETag) {
      return new Response(null, { status: 304, headers });
    }
    return /\bgzip\s*(,|$)/.test(request.headers.get('Accept-Encoding') ?? '')
      ? new Response(asset.gzipped, { headers: { ...headers, 'Content-Encoding': 'gzip' } })
      : new Response(asset.plain, { headers });
  }
}
