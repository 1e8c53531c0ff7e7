// What `write-fixture.ts` puts into each store. The tests read the copy that it saves beside the stores.
import { account, mine, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { signedGame } from '../../support/game.js';

const START = 1_750_000_000;
const SESSION_KIND = 4321;
const [publisher, author, recipient, leaver, banned] = [
  'publisher',
  'author',
  'recipient',
  'leaver',
  'banned',
].map((name) => account(name));

export const BLOB_TEXT = 'The rules, in words.\n';
export const WITHHELD_TEXT = 'A blob under a legal order.\n';

const signed = (kind: number, content: string, tags: string[][] = [], seconds = 0, signer = author) =>
  sign(signer, { kind, content, tags, created_at: START + seconds });

export function gameUnder(module: Uint8Array, timingRelay: string) {
  const tags = ruleSystemTags(sha256(module), 'tictactoe');
  const rules = ruleSystem(publisher, { tags, content: 'Tic-tac-toe', created_at: START });
  const { session, events } = signedGame({ rules: rules.id, start: START, timingRelay });
  return { rules, session, events };
}

export function storeContents(module: Uint8Array) {
  const game = gameUnder(module, 'wss://relay.example');
  const gone = {
    replaced: signed(0, '{"name":"before"}'),
    replacedAtAddress: signed(30_023, 'a draft', [['d', 'article']]),
    deletedById: signed(1, 'regretted'),
    deletedByAddress: signed(30_023, 'withdrawn', [['d', 'withdrawn']]),
    vanished: signed(1, 'by one who left', [], 0, leaver),
  };
  const deletedBeforeArrival = signed(1, 'never sent');
  const named = {
    ruleSystem: game.rules,
    openChallenge: mine(author, { kind: 3418, created_at: START }),
    pairing: signed(3419, ''),
    declaredSessionKind: signed(SESSION_KIND, 'kept for ever', [['expiration', String(START + 1)]]),
    regular: signed(1, 'Sashité ♟ 🎲 "quoted" \\ \u0000\n', [
      ['t', 'short'],
      ['r', 'a tag value too long to be indexed as it is'],
    ]),
    replaceable: signed(0, '{"name":"after"}', [], 1),
    addressable: signed(30_023, 'the article', [['d', 'article']], 1),
    expiring: signed(1, 'until 2096', [['expiration', '4000000000']]),
    directMessage: signed(4, 'secret', [['p', recipient.pubkey]]),
    giftWrap: signed(1059, 'wrapped', [['p', recipient.pubkey]]),
    deletionById: signed(
      5,
      '',
      [gone.deletedById, deletedBeforeArrival].map(({ id }) => ['e', id]),
      2,
    ),
    deletionByAddress: signed(5, '', [['a', `30023:${author.pubkey}:withdrawn`]], 2),
    requestToVanish: signed(62, '', [['relay', 'ALL_RELAYS']], 2, leaver),
    byBannedKey: signed(1, 'written before the ban', [], 0, banned),
    withheld: signed(1, 'under a legal order'),
  };
  const allowed = account('allowed').pubkey;
  const withheldBlob = sha256(WITHHELD_TEXT);
  return {
    sessionKind: SESSION_KIND,
    session: game.session.id,
    /** In the order sent, after `gone`. */
    kept: { ...named, ...Object.fromEntries(game.events.map((event, index) => [`game${index}`, event])) },
    gone,
    deletedBeforeArrival,
    blobs: [
      { sha256: sha256(module), size: module.length, type: 'application/wasm' },
      { sha256: sha256(BLOB_TEXT), size: BLOB_TEXT.length, type: 'text/plain' },
    ],
    changes: [
      ['banpubkey', banned.pubkey, 'spam'],
      ['allowpubkey', allowed, 'a friend'],
      ['allowkind', 7, ''],
      ['disallowkind', 1984, ''],
      ['blockip', '192.0.2.7', 'floods'],
      ['banevent', named.withheld.id, 'an order'],
      ['withholdblob', withheldBlob, 'an order'],
    ] as const,
    lists: {
      listbannedpubkeys: [{ pubkey: banned.pubkey, reason: 'spam' }],
      listallowedpubkeys: [{ pubkey: allowed, reason: 'a friend' }],
      listallowedkinds: [7],
      listdisallowedkinds: [1984],
      listblockedips: [{ ip: '192.0.2.7', reason: 'floods' }],
      listbannedevents: [{ id: named.withheld.id, reason: 'an order' }],
      listwithheldblobs: [{ sha256: withheldBlob, reason: 'an order' }],
    },
  };
}
