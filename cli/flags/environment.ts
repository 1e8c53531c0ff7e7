// Gives every flag a RULEKEEP_* variable.

import { Command, type Option } from 'commander';
import { parseSetting, switchValue } from './parsers.js';

export function variableFor(flag: string): string {
  return `RULEKEEP_${flag.replace(/^--/, '').replaceAll('-', '_').toUpperCase()}`;
}

/** A command whose every flag has a variable, and whose parsers' failures name the flag or the variable. */
export class EnvironmentCommand extends Command {
  override addOption(option: Option): this {
    const flag = option.long ?? option.flags;
    const variable = variableFor(flag);
    // Compose and systemd pass a variable that was left blank as an empty one.
    const given = process.env[variable]?.trim() ? process.env[variable] : undefined;
    // Commander takes any value at all for "on".
    const isSwitch = option.isBoolean() || option.negate;
    const isOff = isSwitch && given !== undefined && !parseSetting(variable, () => switchValue(given));
    if (isOff) this.setOptionValueWithSource(option.attributeName(), option.negate, 'env');
    const parse = option.parseArg;
    if (parse) {
      option.argParser((text, previous) =>
        parseSetting(text === given ? variable : flag, () => parse(text, previous)),
      );
    }
    // Commander heeds a variable only if the option has it when it is added.
    return super.addOption(given === undefined || isOff ? option : option.env(variable));
  }
}
