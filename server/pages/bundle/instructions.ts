// What a bundle says to a reader who has neither its script nor rulekeep. It must read well in an editor too.

export const INSTRUCTIONS = `<section id="by-hand">
<h2>How to check this file without its script</h2>

<p>This file holds one game between two players: their signed messages, called events, and the program that
judges them, called the module. It needs no network. Its script came with it, and is only as honest as whoever
gave you the file. Your own copy of the program rulekeep checks the data without running that script:</p>

<pre>rulekeep replay --file game.html</pre>

<p>Without rulekeep, follow these steps. The commands are for a Unix shell, and call this file game.html.</p>

<h3>1. Take the data out</h3>

<p>Open this file as text. Below these words, a line that starts with "Game bundle" gives the id of the game's
session. Two blocks follow, EVENTS and MODULE, each between a BEGIN and an END line. Each is base64 (RFC 4648)
of gzip (RFC 1952). The first holds UTF-8 text, with one event on each line, in JSON (RFC 8259). The second
holds the module, in WebAssembly 2.0 (a W3C standard). A third block, PROFILES, may hold events in which the players
give their names.</p>

<pre>block() { sed -n "/^-----BEGIN $1/,/^-----END $1/p" game.html | grep -v '^-' | tr -d '\\r '; }
block EVENTS | base64 -d | gzip -d > events.jsonl
block MODULE | base64 -d | gzip -d > module.wasm</pre>

<h3>2. Check each event</h3>

<p>Events are those of the Nostr protocol (NIP-01). Write the list [0, pubkey, created_at, kind, tags, content]
as JSON in UTF-8, with no spaces and no needless escapes. Its SHA-256, in hex, must be the event's id. Its sig
must be a Schnorr signature (BIP-340, on the curve secp256k1) of those 32 bytes by its pubkey. Times are seconds
since 1970 began, in UTC. A tag is a list whose first item is its name. An "e" tag names another event by its
id, and says in its fourth item what that event is.</p>

<p>The session (kind 3422) names its "rules" (kind 3417), and its founding: a "direct_challenge" (3420) that one
player sent and the other has taken up, or a "pairing" (3419) of their two open challenges (3418). It must
repeat the founding's terms. Of several sessions for one founding, only the earliest counts. Its "seat" tags
give the keys of the first and the second player. Their moves (3423) and their claims of a result (3425) name
it as their "game_session". Leave out any that a stranger has signed.</p>

<h3>3. Check the module</h3>

<p>Its SHA-256 must be the value in the "x" tag of the rules that the session names. Then the players agreed
on exactly this program.</p>

<pre>sha256sum module.wasm</pre>

<h3>4. Ask the module for the verdict</h3>

<p>The module imports nothing. A request is JSON in UTF-8. Call its function alloc(length), which gives an
address. Write the request there, in its memory, and call its function call(address, length). That gives the
address of the answer: a length in four bytes, lowest first, and then that many bytes of JSON. For a claim, ask:</p>

<pre>{"op": "check", "attestations": [],
 "session": {"id": ID, "first": KEY, "second": KEY, "timestamper": null,
   "position": CONTENT, "start": TIME, "time_control": [[NUMBER, NUMBER, NUMBER]]},
 "plies": [{"id": ID, "signer": KEY, "session": ID, "step": NUMBER, "draw": false,
   "content": CONTENT, "created_at": TIME}],
 "conclusion": {"id": ID, "signer": KEY, "session": ID, "status": CONTENT,
   "result": {"first": NUMBER, "second": NUMBER}, "created_at": TIME}}</pre>

<p>"session" is filled from the session: "start" is its created_at, or its "start_at" tag if that is later.
"time_control" has three numbers for each of the founding's "time_control" tags, with null for any that is
absent. "plies" has an item for each move, with the number from its "step" tag; "draw" is true if it has a
"draw" tag. "conclusion" is filled from the claim, whose "result" tags give each player's share of 100. The
answer is "conforming" if the claim is true, and "wrong", with the expected verdict, if it is not. The earliest
true claim is the game's result. A move or claim with malformed tags counts for nothing; so does one whose id
starts with fewer zero bits than the last item of its "nonce" tag promises.</p>

<h3>5. Ask who vouches for it</h3>

<p>Signatures show that each move is real. They do not show that none is missing or falsely dated. For that, the
relay that timed the game, or an archive that copied it, may have signed a receipt (kind 7425) that names the
session. Anyone can make a key, so a receipt counts only if you know its pubkey from somewhere else, or if both
players have named it in a "timing_key" tag: in the direct challenge and the session, or in both open challenges.</p>

<p>A key never counts once it has signed an event of kind 7425 whose only tag is ["t", "retired-key"]. This file
cannot know of one that was signed after it was saved.</p>
<p>A receipt covers the session, any earlier session of the same founding and "timing_relay" by a player who may
found one, and the two players' moves and claims, well formed or not. Take the ids of those that are dated no
later than its "until" tag. Their number must be its "count". Sort them, and put a line feed after each: the
SHA-256 of that text must be its "digest". It vouches for the result only if the earliest true claim is among
them.</p>

<h3>6. Ask whether it was a fair game</h3>

<p>Each player must have signed the session, or a move or a claim that is dated from the game's start up to its
result. Otherwise the game never started.</p>

<p>A receipt's "pause" and "break" tags each give a first second and the one after the last in which the timer
took no moves. In a break, moves may have been lost: a later result stands only if the player who did not win has
since made a move that counts, or resigned. A loss on time does not stand if pauses and breaks took over a tenth
of the loser's time or of their last minute, or either of their last two seconds.</p>
</section>`;
