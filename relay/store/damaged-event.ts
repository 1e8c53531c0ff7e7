// The failure of a read that has met a damaged or missing record.

import { Failure } from '../../shared/failure.js';

/** A stored event fails its checksum, or an index names a permanent one that is not there. */
export class DamagedEvent extends Failure {
  constructor(
    readonly seq: number,
    /** Only where an index still confirms it. */
    readonly id?: string,
  ) {
    const event = id === undefined ? `record ${seq}` : `event ${id} (record ${seq})`;
    super('failed', `${event} is damaged or lost; run "rulekeep check"`);
  }
}
