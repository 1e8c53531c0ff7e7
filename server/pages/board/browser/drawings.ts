// The pieces, as SVG paths in a square of 100. A figure stands on y = 78, where a chess piece has its foot.

export interface Drawing {
  /** Filled and outlined, from back to front. */
  shapes: readonly string[];
  /** Drawn over them, in the opposite colour. */
  lines?: string;
}

function disc(x: number, y: number, radius: number): string {
  return `M${x - radius} ${y}a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ${-2 * radius} 0z`;
}

export const FOOT = 'M31 77h38q8 0 8 8v3H23v-3q0-8 8-8z';
/** Ōgi's pieces lie on a wedge that points at the opponent, and xiongqi's on a disc. */
export const WEDGE = 'M50 5 79 16 89 93H11l10-77z';
export const DISC = disc(50, 50, 44);
export const RING = disc(50, 50, 38.5);

export const MARKS: Readonly<Record<string, string>> = {
  cross: 'M28 28 72 72M72 28 28 72',
  nought: disc(50, 50, 24),
};

/** By the name that a module's `describe` gives. */
export const DRAWINGS: Readonly<Record<string, Drawing>> = {
  pawn: {
    shapes: [
      'M32 78Q44 68 43 51h14Q56 68 68 78z',
      disc(50, 34, 12),
      'M39 45h22a3.5 3.5 0 0 1 0 7H39a3.5 3.5 0 0 1 0-7z',
    ],
  },
  rook: {
    shapes: ['M30 78l5-8 1-30h28l1 30 5 8z', 'M27 16h11v8h6.5v-8h11v8H62v-8h11v17l-9 8H36l-9-8z'],
    lines: 'M33 33h34M39 69h22',
  },
  knight: {
    shapes: [
      'M31 78C31 64 45 60 48 46C44 51 39 52 35 54C32 57 30 62 25 61C19 60 14 55 16 49C20 43 25 37 27 30C29 25 32 23 35 22L36 10L46 19C68 20 79 42 73 78z',
    ],
    lines: `M54 27C64 33 68 49 66 69M23 52l1-1${disc(36, 34, 1.2)}`,
  },
  bishop: {
    shapes: [
      'M32 78Q43 72 42 61h16Q57 72 68 78z',
      'M50 18C36 29 29 40 33 50q2 5 7 8h20q5-3 7-8C71 40 64 29 50 18z',
      disc(50, 14, 4.5),
      'M37 57h26a3.5 3.5 0 0 1 0 7H37a3.5 3.5 0 0 1 0-7z',
    ],
    lines: 'M57 33l-8 12',
  },
  queen: {
    shapes: [
      'M30 78C33 69 31 63 28 57L16 31 33 48 32 21 44 45 50 16 56 45 68 21 67 48 84 31 72 57C69 63 67 69 70 78z',
      [disc(15, 29, 4.5), disc(32, 19, 4.5), disc(50, 14, 4.5), disc(68, 19, 4.5), disc(85, 29, 4.5)].join(
        '',
      ),
    ],
    lines: 'M34 60q16-5 32 0M36 69q14-4 28 0',
  },
  king: {
    shapes: [
      'M46.5 6h7v7h7v7h-7v12h-7V20h-7v-7h7z',
      'M50 27c-13 0-11 15 0 33 11-18 13-33 0-33z',
      'M30 78V68C19 60 13 51 17 42 23 31 42 33 50 53 58 33 77 31 83 42 87 51 81 60 70 68V78z',
    ],
    lines: 'M35 68q15-5 30 0M50 54v9',
  },
  fu: {
    shapes: ['M27 78q0-21 23-21t23 21z', disc(50, 46, 12), 'M50 17 80 39Q50 47 20 39z'],
  },
  tokin: {
    shapes: [
      'M31 17l10-3q2 15 8 26l-9 6Q33 33 31 17z',
      'M70 27l5 9C55 43 36 52 36 62c0 8 20 7 39 4l1 10C48 80 25 79 25 63 25 46 50 35 70 27z',
    ],
  },
  princess: {
    shapes: [
      'M26 70 16 34Q31 38 37 52 38 36 50 26 62 36 63 52 69 38 84 34L74 70z',
      'M50 6l7 10-7 10-7-10z',
      'M26 69h48v9H26z',
    ],
    lines: 'M50 46l5 7-5 7-5-7z',
  },
  soldier: {
    shapes: ['M50 6l9 14v34H41V20z', 'M45.5 60h9v14h-9z', 'M28 52h44v9H28z', disc(50, 78, 7)],
    lines: 'M50 23v23',
  },
  chariot: {
    shapes: [
      'M47 15h6v60h-6zM20 42h60v6H20zM27 26l4-4 42 42-4 4zM69 22l4 4-42 42-4-4z',
      `${disc(50, 45, 35)}M24 45a26 26 0 1 1 52 0a26 26 0 1 1-52 0z`,
      disc(50, 45, 9),
    ],
  },
  bear: {
    shapes: [
      disc(27, 24, 11) + disc(73, 24, 11),
      'M50 19C71 19 81 35 81 51 81 68 66 78 50 78S19 68 19 51C19 35 29 19 50 19z',
    ],
    lines: `${disc(37, 43, 1.5)}${disc(63, 43, 1.5)}M46 54h8l-4 4zM50 58v5M42 65q5 3 8-2 3 5 8 2`,
  },
  empress: {
    shapes: [
      'M28 68 17 28l19 17 14-24 14 24 19-17-11 40z',
      disc(17, 26, 5.5) + disc(50, 15, 7) + disc(83, 26, 5.5),
      'M27 67h46v10H27z',
    ],
    lines: disc(50, 53, 2),
  },
  general: {
    shapes: [
      'M50 3q12 10 0 24-12-14 0-24z',
      'M25 50h16v12l-5 16-19-6q8-9 8-22zM75 50H59v12l5 16 19-6q-8-9-8-22z',
      'M24 49q0-25 26-25t26 25z',
      'M21 45h58v8H57l-7 12-7-12H21z',
    ],
  },
};
