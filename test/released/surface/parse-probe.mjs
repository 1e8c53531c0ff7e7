// Has the built command parse many calls in one process, and run none of them. `--help` would not do: it leaves
// out hidden flags, and its wording is free to change. Reads `{ args, env }[]` on stdin, and prints what each gave.
import { json } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { Command } from 'commander';

const [node, main] = process.argv.toSpliced(1, 1);
let parsed;

const { action } = Command.prototype;
Command.prototype.action = function () {
  return action.call(this, () => {
    const flags = this.options.map((option) => [option.long, this.getOptionValue(option.attributeName())]);
    Object.assign(parsed, { operands: this.processedArgs.flat(), flags: Object.fromEntries(flags) });
  });
};

const print = process.stdout.write.bind(process.stdout);
for (const stream of [process.stdout, process.stderr]) {
  stream.setMaxListeners(0).write = (text) => {
    parsed.output += text;
    return true;
  };
}

const results = [];
for (const { args, env = {} } of await json(process.stdin)) {
  parsed = { output: '', flags: {} };
  process.argv = [node, main, ...args];
  Object.assign(process.env, env);
  // The query makes Node evaluate the entry point again.
  await import(`${pathToFileURL(main)}?${results.length}`);
  results.push({ ...parsed, code: process.exitCode ?? 0 });
  process.exitCode = 0;
  for (const name of Object.keys(env)) delete process.env[name];
}
print(JSON.stringify(results));
