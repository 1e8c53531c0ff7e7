// The ways in which a call to a module can end without a result.

import { Failure } from '../failure.js';
import { printable } from '../printable.js';

/** The module was stopped, trapped or broke the calling convention. This is never a verdict. */
export class NoAnswer extends Failure {
  override readonly name: string = 'NoAnswer';

  constructor(readonly reason: string) {
    super('unavailable', `the module gave no answer: ${reason}`);
  }
}

/** The module was not run. `breach` is proof that it is no module of our ABI. */
export class OutsideProfile extends NoAnswer {
  constructor(readonly breach: string) {
    super(`it was not run, since ${breach}`);
  }
}

/** The module's own `{"error":…}`, such as `illegal` for a move or `malformed` for a request. */
export class ModuleError extends Failure {
  override readonly name: string = 'ModuleError';

  constructor(
    readonly code: string,
    readonly detail: string,
  ) {
    super(
      'unavailable',
      `the module answered with the error ${printable(code, 40)}: ${printable(detail, 200)}`,
    );
  }
}
