import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  addSeal,
  allSealed,
  createRound,
  openRound,
  PlayError,
  reveal,
  seal,
  viewOf,
  waitingFor,
} from '../../play/play.js';

const OPTIONS = { game: 'match-1', seats: ['alice', 'bob'], choices: ['rock', 'paper', 'scissors'] };
const SALT = 'ab'.repeat(32);
const empty = createRound(OPTIONS);
const alice = seal(empty, 'alice', 'rock');
const bob = seal(alice.round, 'bob', 'paper');
const full = bob.round;

function errorOf(call: () => unknown) {
  try {
    call();
  } catch (error) {
    if (error instanceof PlayError) return `${error.code}: ${error.message}`;
    throw error;
  }
  return 'no error';
}

describe('a round', () => {
  it('says who is waiting, opens when all have sealed, and is cleared for the next', () => {
    expect([empty, alice.round, full].map(waitingFor)).toEqual([['alice', 'bob'], ['bob'], []]);
    expect([empty, alice.round, full].map(allSealed)).toEqual([false, false, true]);
    expect(openRound(full, [reveal(full, bob.secret), reveal(full, alice.secret)])).toEqual({
      choices: new Map(Object.entries({ alice: 'rock', bob: 'paper' })),
      forfeits: [],
      next: createRound({ ...OPTIONS, number: 1 }),
    });
  });

  it('has the same bytes and the same result in any order of sealing and revealing', () => {
    const seats = ['a', '__proto__', 'constructor', '10', '2'];
    const start = createRound({ ...OPTIONS, seats });
    const seals = seats.map((seat, index) => seal(start, seat, OPTIONS.choices[index % 3]));
    const play = (order: typeof seals) => {
      const round = order.reduce((state, one) => addSeal(state, one.secret.seat, one.commitment), start);
      const secrets = order.map((one) => one.secret);
      return [JSON.stringify(round), [...openRound(round, secrets).choices]];
    };
    expect(play(seals)[1]).toEqual(seats.map((seat, index) => [seat, OPTIONS.choices[index % 3]]));
    fc.assert(
      fc.property(fc.shuffledSubarray(seals, { minLength: 5 }), (order) => {
        expect(play(order)).toEqual(play(seals));
      }),
      { seed: 1, numRuns: 50 },
    );
  });

  it('survives being stored as JSON', () => {
    const [round, ...secrets] = JSON.parse(JSON.stringify([full, alice.secret, bob.secret]));
    expect(openRound(round, secrets)).toEqual(openRound(full, [alice.secret, bob.secret]));
  });

  it('shows a seat its own choice, and of the others only whether they have sealed', () => {
    expect(viewOf(alice.round, 'alice', alice.secret)).toEqual({
      seat: 'alice',
      choice: 'rock',
      others: [{ seat: 'bob', sealed: false }],
    });
    expect(viewOf(alice.round, 'bob')).toEqual({
      seat: 'bob',
      choice: null,
      others: [{ seat: 'alice', sealed: true }],
    });
  });

  it.each([
    [() => seal(full, 'bob', 'rock'), 'already-sealed: "bob" has already sealed in round 0'],
    [() => addSeal(full, 'bob', bob.commitment), 'already-sealed: "bob" has already sealed in round 0'],
    [() => seal(empty, 'eve\n', 'rock'), 'unknown-seat: "eve\\u000a" has no seat in round 0'],
    [() => addSeal(empty, 'toString', SALT), 'unknown-seat: "toString" has no seat in round 0'],
    [() => viewOf(empty, 'eve'), 'unknown-seat: "eve" has no seat in round 0'],
    [() => seal(empty, 'bob', 'well'), 'unknown-choice: "well" is not a choice in round 0'],
    [() => openRound(empty, []), 'not-all-sealed: round 0 is still waiting for "alice", "bob"'],
    [() => reveal(alice.round, alice.secret), 'not-all-sealed: round 0 is still waiting for "bob"'],
    [() => viewOf(full, 'bob', alice.secret), 'wrong-secret: that is not the secret of "bob" in round 0'],
    [() => viewOf(full, 'bob'), 'wrong-secret: that is not the secret of "bob" in round 0'],
    [() => reveal(full, { ...bob.secret, salt: SALT }), 'wrong-secret: that is not the secret of "bob"'],
    [() => addSeal(empty, 'bob', SALT.toUpperCase()), 'a commitment must be 64 lowercase hex characters'],
    [() => seal(empty, 'bob', 'rock', 'short'), 'the salt must be 64 lowercase hex characters'],
    [() => createRound({ ...OPTIONS, seats: ['a', 'a'] }), 'the seat "a" is listed twice'],
    [() => createRound({ ...OPTIONS, seats: [] }), 'a round needs a list of 1 to 1024 seats'],
    [() => createRound({ ...OPTIONS, choices: ['\ud800'] }), 'a choice must be well-formed text'],
    [() => createRound({ ...OPTIONS, game: '' }), 'the game must be well-formed text of 1 to 1024 bytes'],
    [() => createRound({ ...OPTIONS, game: 'é'.repeat(513) }), 'the game must be well-formed text'],
    [() => createRound({ ...OPTIONS, number: 1.5 }), 'the round number must be a whole number from 0'],
  ])('refuses a wrong call (%#)', (call, message) => {
    expect(errorOf(call)).toContain(message);
  });
});

describe('a cheater', () => {
  const forfeitsOf = (commitment: string, offered: unknown[]) => {
    const opened = openRound(addSeal(alice.round, 'bob', commitment), [...offered, alice.secret] as never);
    expect([...opened.choices]).toEqual([['alice', 'rock']]);
    return opened.forfeits;
  };
  const wrongReveal = [{ seat: 'bob', reason: 'wrong-reveal' }];

  it('cannot find a choice by sealing each in turn', () => {
    const guesses = OPTIONS.choices.map((choice) => seal(empty, 'alice', choice).commitment);
    expect(guesses).not.toContain(alice.commitment);
    expect(full.seats[0]).toEqual({ seat: 'alice', commitment: alice.commitment });
  });

  it('forfeits by revealing another choice', () => {
    expect(forfeitsOf(bob.commitment, [{ ...bob.secret, choice: 'scissors' }])).toEqual(wrongReveal);
  });

  it('forfeits by not revealing', () => {
    expect(forfeitsOf(bob.commitment, [])).toEqual([{ seat: 'bob', reason: 'missing-reveal' }]);
  });

  it('forfeits by copying a commitment and then its reveal', () => {
    expect(forfeitsOf(alice.commitment, [{ ...alice.secret, seat: 'bob' }])).toEqual(wrongReveal);
  });

  it.each([{ game: 'match-2' }, { number: 1 }])('forfeits by replaying a seal made for %o', (other) => {
    const old = seal(createRound({ ...OPTIONS, ...other }), 'bob', 'paper');
    expect(forfeitsOf(old.commitment, [old.secret])).toEqual(wrongReveal);
  });

  it('forfeits by sealing a choice that the round does not allow', () => {
    const well = seal(createRound({ ...OPTIONS, choices: ['well'] }), 'bob', 'well');
    expect(forfeitsOf(well.commitment, [well.secret])).toEqual([{ seat: 'bob', reason: 'unknown-choice' }]);
  });

  it('forfeits by a reveal of any other shape, which throws nothing', () => {
    fc.assert(
      fc.property(fc.jsonValue(), fc.constantFrom('choice', 'salt'), (junk, field) => {
        expect(forfeitsOf(bob.commitment, [junk, { ...bob.secret, [field]: junk }])).toEqual(wrongReveal);
      }),
      { seed: 1 },
    );
  });

  it('cannot make another seat forfeit with a false reveal in its name', () => {
    const forged = { seat: 'alice', choice: 'scissors', salt: SALT };
    expect(openRound(full, [forged, alice.secret, forged, bob.secret]).forfeits).toEqual([]);
  });

  it('cannot move bytes between the seat and the choice', () => {
    const round = createRound({ game: 'g', seats: ['a', 'ab'], choices: ['bc', 'c'] });
    expect(seal(round, 'a', 'bc', SALT).commitment).not.toBe(seal(round, 'ab', 'c', SALT).commitment);
  });
});
