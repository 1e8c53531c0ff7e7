import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT_ROOT } from './support/command.js';
import { describeInstalled, installPacked } from './support/packed.js';

/** Inline links and images, definitions of links, and both in HTML. */
const LINK = /(?:\]\(<?|^ *\[[^\]^]+\]: *<?|\b(?:href|src)=")([^\s)>"]+)/gm;
const ELSEWHERE = /^([a-z]+:|\/\/)/;
/** A page, as a message or a comment names it. One inside a URL is somebody else's. */
const NAMED_PAGE = /(?<![\w/.-])(?:docs\/[\w/-]+|CHANGELOG)\.md(?:#[\w-]+)?/g;

const textOf = (root: string, file: string) => readFileSync(join(root, file), 'utf8');

/** Leaves out code blocks, where a comment can look like a heading. */
const proseOf = (root: string, page: string) => textOf(root, page).replace(/^ *```.*?^ *```/gms, '');

/** As GitHub makes them from headings. */
function anchorsOf(root: string, page: string): string[] {
  return [...proseOf(root, page).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}

/** Each as a path from the root. */
function linksOf(root: string, file: string): string[] {
  if (!file.endsWith('.md')) return textOf(root, file).match(NAMED_PAGE) ?? [];
  return [
    ...proseOf(root, file)
      .replace(/`[^`\n]*`/g, '')
      .matchAll(LINK),
  ]
    .map(([, link]) => decodeURI(link))
    .filter((link) => !ELSEWHERE.test(link))
    .map((link) => (link.startsWith('#') ? file + link : join(dirname(file), link)));
}

/** The links in `files` that lead to none of them. */
function deadLinks(root: string, files: string[]): string[] {
  const resolves = (link: string) => {
    const [path, anchor] = link.split('#');
    if (anchor !== undefined) return files.includes(path) && anchorsOf(root, path).includes(anchor);
    return files.some((file) => file === path || file.startsWith(join(path, '/')));
  };
  const links = files
    .filter((file) => !/\.(png|wasm|map)$|^test\//.test(file))
    .flatMap((file) => linksOf(root, file).map((link) => ({ file, link })));
  expect(links.length).toBeGreaterThan(50);
  return links.filter(({ link }) => !resolves(link)).map(({ file, link }) => `${file}: ${link}`);
}

function filesUnder(root: string, folder = '.'): string[] {
  return readdirSync(join(root, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(root, join(entry.parentPath, entry.name)));
}

it('has no dead link in the source tree', () => {
  const isOwn = (name: string) => !/^(\.(?!ci$)|(node_modules|dist|data)$)/.test(name);
  const files = readdirSync(PROJECT_ROOT, { withFileTypes: true })
    .filter(({ name }) => isOwn(name))
    .flatMap((entry) => (entry.isDirectory() ? filesUnder(PROJECT_ROOT, entry.name) : entry.name));
  expect(deadLinks(PROJECT_ROOT, files)).toEqual([]);
});

describeInstalled('the packed package', () => {
  it('has no dead link in its pages, messages and settings', async () => {
    const { home } = await installPacked();
    const files = filesUnder(home);
    expect(files).toEqual(expect.arrayContaining(['README.md', 'deploy/rulekeep.yaml', 'dist/cli/main.js']));
    expect(deadLinks(home, files)).toEqual([]);
  });
});
