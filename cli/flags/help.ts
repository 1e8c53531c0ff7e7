// Keeps `--help` to the flags that most people need, and leaves the rest to `--help-all`.

import { type Command, Help, type Option } from 'commander';
import { variableFor } from './environment.js';

/** What `--help` shows of each command, beside its required flags. A command without a row shows them all. */
const COMMON_FLAGS: Readonly<Record<string, string>> = {
  serve: 'data port host public-url publisher local-key admin trust-proxy config mirror from name',
  admin: 'relay key json',
  backup: 'data with-key verify json config',
  restore: 'data json config',
  move: 'data json config',
  check: 'data repair source json config',
  salvage: 'data json',
  export: 'data config',
  import: 'data adopt witness json config',
  club: 'relay key rules state check club',
  mirror: 'data from sessions witness follow json config to key',
  init: '',
  build: '',
  inspect: 'vectors built-from report against relay json',
  keygen: 'out encrypt json',
  publish: 'relay server key dry-run json label notes source commit report',
  verify: 'min-copies relay publisher json',
  dev: 'port tls print-ca module opponent matchmaker club data log json',
  replay: 'file all data witness relay cache json',
  bundle: 'out file relay json',
};

function isCommon(command: Command, option: Option): boolean {
  const row = COMMON_FLAGS[command.name()];
  return row === undefined || option.mandatory || ['help', ...row.split(' ')].includes(option.name());
}

function formatHelp(command: Command, helper: Help, showsAll: boolean): string {
  const all = helper.visibleOptions(command);
  const shown = all.filter((option) => showsAll || isCommon(command, option));
  // Only this helper is narrowed. The one that suggests a flag for a mistyped one still knows them all.
  helper.visibleOptions = () => shown;
  helper.optionDescription = (option) =>
    Help.prototype.optionDescription.call(helper, Object.create(option, { envVar: {} }));
  const text = Help.prototype.formatHelp.call(helper, command, helper);
  if (!command.parent) return text;
  const hidden = all.length - shown.length;
  const flag = shown.find((option) => command.options.includes(option))?.long;
  const notes = [
    showsAll ? '' : `--help-all lists ${hidden > 0 ? `all ${command.options.length}` : 'the same'} flags.`,
    flag ? `Each flag can also be a variable: ${flag} is ${variableFor(flag)}.` : '',
  ];
  return `${text}\n${helper.boxWrap(notes.filter(Boolean).join('\n'), helper.helpWidth ?? 80)}\n`;
}

/** Call it before the commands are added, since they inherit the form of their help. */
export function addHelpAll(program: Command, args: readonly string[]): void {
  let showsAll = false;
  program
    .configureHelp({ formatHelp: (command, helper) => formatHelp(command, helper, showsAll) })
    .helpOption('-h, --help', 'show this help')
    .option('--help-all', 'after a command, list the rarer flags too')
    .on('option:help-all', () => {
      showsAll = true;
      const child = (parent: Command, word: string): Command =>
        parent.commands.find((command) => command.name() === word) ?? parent;
      (args[0]?.startsWith('-') ? program : args.reduce(child, program)).help();
    });
}
