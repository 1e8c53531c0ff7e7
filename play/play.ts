// The public surface of `rulekeep/play`. Formats and guarantees are in docs/clients/play.md.
export { commitSeed, createDice, type Dice, type Roll } from './dice.js';
export { randomSecret } from './fields.js';
export { PlayError, type PlayErrorCode } from './play-error.js';
export {
  addSeal,
  allSealed,
  createRound,
  type Forfeit,
  type Opened,
  openRound,
  type Reveal,
  type Round,
  type RoundOptions,
  reveal,
  type Sealed,
  type SeatView,
  seal,
  viewOf,
  waitingFor,
} from './sealed-choices.js';
export { type Transcript, type Verdict, verify } from './verify.js';
