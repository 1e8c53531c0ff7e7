// A module's memory has no bound in a browser, so a stranger's runs only once the person has agreed.

import { Failure } from '../../../../shared/failure.js';
import { button, element } from '../../browser/dom.js';
import { recall, remember } from '../../browser/storage.js';
import type { PlayPageData } from '../page-data.js';
import { anchor } from './widgets.js';

export class Unagreed extends Failure {
  constructor(readonly rules: string) {
    super('usage', 'these rules are not the operator’s, and you have not agreed to run them');
  }
}

export class Consent {
  /** For a browser that stores nothing. */
  private readonly agreed: Set<string> = new Set();

  constructor(private readonly data: PlayPageData) {}

  covers(rules: string): boolean {
    const isOwn = this.data.ruleSystems.some(({ id }) => id === rules);
    return isOwn || this.agreed.has(rules) || recall(`agreed ${rules}`) !== undefined;
  }

  /** The client calls this before it fetches any rules, so no screen can forget to ask. */
  demand(rules: string): void {
    if (!this.covers(rules)) throw new Unagreed(rules);
  }

  question(rules: string, onAgreed: () => void): HTMLElement {
    const agree = button('Run these rules', '', () => {
      this.agreed.add(rules);
      remember(`agreed ${rules}`, 'yes');
      onAgreed();
    });
    const warning =
      'These rules are not the operator’s. They are a program, which cannot reach your key or the network, but may be unfair or freeze this tab.';
    const about = anchor('Look at them first', `${this.data.base}/rules/${rules}`);
    return element('div', 'notice warn', element('p', '', warning), element('div', 'row', agree, about));
  }
}
