// What a game's rules import, as `rulekeep/kernel`.
export { Seat, Verdict } from './verdict';
