import { Command, type Option } from 'commander';
import { parseSetting, switchValue } from './parsers.js';

function variableFor(flag: string): string {
  return `RULEKEEP_${flag.replace(/^--/, '').replaceAll('-', '_').toUpperCase()}`;
}

function bindOption(command: Command, option: Option): Option {
  const flag = option.long ?? option.flags;
  const variable = variableFor(flag);
  // Compose and systemd pass a variable that was left blank as an empty one.
  if (process.env[variable]?.trim() === '') delete process.env[variable];
  const given = process.env[variable];
  // Commander takes any value at all for "on".
  const isSwitch = option.isBoolean() || option.negate;
  if (isSwitch && given !== undefined && !parseSetting(variable, () => switchValue(given))) {
    delete process.env[variable];
    command.setOptionValueWithSource(option.attributeName(), option.negate, 'env');
  }
  const parse = option.parseArg;
  if (parse) {
    option.argParser((text, previous) =>
      parseSetting(text === given ? variable : flag, () => parse(text, previous)),
    );
  }
  return option.env(variable);
}

/** A command whose every flag has a RULEKEEP_* variable, and whose parsers' failures name the flag or the variable. */
export class EnvironmentCommand extends Command {
  // Commander heeds a variable only if the option has it when it is added.
  override addOption(option: Option): this {
    return super.addOption(bindOption(this, option));
  }
}
