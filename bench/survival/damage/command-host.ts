// Runs the command's script once for each line of arguments on stdin. A thousand injuries need some six thousand
// commands, and starting a process for each would take ten times as long as their work.
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

const MAIN = process.argv[2] as string;
let runs = 0;

async function run(args: string[]): Promise<void> {
  process.argv = [process.execPath, MAIN, ...args];
  process.exitCode = 0;
  await import(`${pathToFileURL(MAIN)}?${runs++}`);
  process.removeAllListeners('SIGTERM').removeAllListeners('SIGINT');
  for (const stream of [process.stdout, process.stderr]) {
    stream.removeAllListeners('error').write(`\0ended ${process.exitCode}\0`);
  }
}

createInterface(process.stdin).on('line', (line) => run(JSON.parse(line)));
