// Says what the page is waiting for, and turns to the evidence when the house stays silent.

import { messageOf } from '../../support/events.js';
import { byId, show } from './dom.js';
import { drawAccusation } from './proof.js';

const SILENT_AFTER_SECONDS = 10;
const SILENCE =
  'The house is not answering. The match goes on if it does. This shows anyone that it owes the next answer:';

export class Waiting {
  private awaited?: 'relay' | 'house';
  private isOnline: boolean = true;
  private trouble?: string;
  private timer?: ReturnType<typeof setTimeout>;
  private isSilent: boolean = false;

  /** With no argument, the page waits for nobody but the player. */
  for(awaited?: 'relay' | 'house'): void {
    this.awaited = awaited;
    this.trouble = undefined;
    byId('game').ariaBusy = String(awaited !== undefined);
    this.draw();
  }

  readonly onOnline = (isOnline: boolean): void => {
    this.isOnline = isOnline;
    this.draw();
  };

  readonly onTrouble = (error: unknown): void => {
    this.trouble = messageOf(error);
    this.draw();
  };

  private text(): string | undefined {
    if (!this.isOnline) return 'The connection to the relay is lost. Reconnecting…';
    if (this.trouble) return `Trying again: ${this.trouble}`;
    return this.awaited && `Waiting for the ${this.awaited}…`;
  }

  private draw(): void {
    const text = this.text();
    if (text) show('wait', text);
    else byId('wait').hidden = true;

    clearTimeout(this.timer);
    if (this.isSilent) drawAccusation(undefined);
    this.isSilent = false;
    // Only time in which we could have heard the house counts against it.
    if (this.awaited !== 'house' || !this.isOnline) return;
    this.timer = setTimeout(() => {
      this.isSilent = true;
      drawAccusation(SILENCE);
    }, SILENT_AFTER_SECONDS * 1000);
  }
}
