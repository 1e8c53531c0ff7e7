// What the kernel needs of a game. A build puts the author's file in the place of the example's.
export { GAME, INITIAL_POSITION, MAX_STEP, Position, VARIANT } from '../examples/tictactoe/rules';
