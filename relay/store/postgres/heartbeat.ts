// The one connection that listens. It also tells whether the database answers, and what its clock says.

import pg from 'pg';
import type { Clock } from '../../../shared/clock.js';
import type { Dialer } from './dialer.js';

export interface HeartbeatOptions {
  dialer: Dialer;
  clock: Clock;
  /** A NOTIFY has arrived, with this payload. */
  notified(topic: string): void;
  /** Called at a steady pace, whatever the state of the connection. */
  ticked(): void;
  /** The database has stopped answering without closing its connections. */
  fellSilent(): void;
}

export const CHANNEL = 'rulekeep';
const TICK_MS = 250;
/** Counted in ticks, so that a stall of this process is not taken for the database's silence. */
const SILENT_TICKS = 8;
const GIVE_UP_MS = 5000;
/** Half of the default tolerance for a session event's age. */
const MAX_DRIFT_MS = 500;

export class Heartbeat {
  isSilent: boolean = false;
  hasDrifted: boolean = false;
  private client: pg.Client | undefined;
  private timer: NodeJS.Timeout | undefined;
  private ticksWaited: number | undefined;

  constructor(private readonly options: HeartbeatOptions) {}

  /** Throws if the first connection fails. Later ones are retried for ever. */
  async start(): Promise<void> {
    await this.beat();
    this.timer = setInterval(() => this.tick(), TICK_MS).unref();
  }

  /** An answer on another connection shows that the database is there, whatever has befallen this one. */
  heardElsewhere(): void {
    this.ticksWaited &&= 0;
  }

  /** Has the next beat look for the way to the database anew. */
  redial(): void {
    this.client?.end().catch(() => {});
    this.client = undefined;
  }

  stop(): void {
    clearInterval(this.timer);
    this.client?.end().catch(() => {});
  }

  private tick(): void {
    if (this.ticksWaited === undefined) this.beat().catch(() => {});
    else if (++this.ticksWaited === SILENT_TICKS) {
      this.isSilent = true;
      this.options.fellSilent();
    }
    this.options.ticked();
  }

  private async beat(): Promise<void> {
    this.ticksWaited = 0;
    try {
      await this.compareClocks(this.client ?? (await this.listen()));
      this.isSilent = false;
    } catch (error) {
      // A refusal is an answer too, and the other connections may still work.
      const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
      if (errors.some((each) => each instanceof pg.DatabaseError)) this.isSilent = false;
      this.redial();
      throw error;
    } finally {
      this.ticksWaited = undefined;
    }
  }

  private async listen(): Promise<pg.Client> {
    const client = await this.options.dialer.dial({
      application_name: 'rulekeep listener',
      connectionTimeoutMillis: GIVE_UP_MS,
      query_timeout: GIVE_UP_MS,
    });
    this.client = client;
    client.on('notification', ({ payload = '' }) => this.options.notified(payload));
    await client.query(`LISTEN ${CHANNEL}`);
    return client;
  }

  /** The database read its clock at some moment of the round trip, so a slow one proves nothing either way. */
  private async compareClocks(client: pg.Client): Promise<void> {
    const sentMs = this.options.clock();
    const { rows } = await client.query(
      'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::float8 AS ms',
    );
    const [least, most] = [sentMs - rows[0].ms, this.options.clock() - rows[0].ms];
    if (least > MAX_DRIFT_MS || most < -MAX_DRIFT_MS) this.hasDrifted = true;
    else if (least >= -MAX_DRIFT_MS && most <= MAX_DRIFT_MS) this.hasDrifted = false;
  }
}
