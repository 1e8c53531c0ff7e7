"""Plays one game of random moves on `rulekeep dev`, as docs/reference/wire-format.md describes it.

Usage: client.py [http://127.0.0.1:7777]
It challenges the opponent of `dev --opponent`. Without one, it plays both seats.
"""

import asyncio
import json
import random
import sys
from datetime import timedelta
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from nostr_sdk import Client, EventBuilder, Filter, Keys, Kind, RelayUrl, ReqTarget, SingleThreadPow, Tag, Timestamp

DEV = (sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:7777").rstrip("/")
CHALLENGE, SESSION, PLY, CONCLUSION = 3420, 3422, 3423, 3425
POLL_SECONDS = 0.1


def ask(path, body=None, accept="application/json"):
    request = Request(DEV + path, body and json.dumps(body).encode(), {"Accept": accept})
    try:
        # The routes of dev refuse what comes through a proxy.
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return json.load(response)
    except HTTPError as error:
        sys.exit(f"{path}: {error.code} {error.read(300).decode(errors='replace')}")
    except OSError as error:
        sys.exit(f'{DEV} does not answer ({error}); start "rulekeep dev" first')


class Player:
    def __init__(self, relay, information):
        self.relay, self.keys = relay, Keys.generate()
        self.key = self.keys.public_key().to_hex()
        self.bits = information["limitation"]["min_pow_difficulty"]

    async def send(self, kind, tags, content="", stamp=None):
        """Gives the event's id, or None if it came too late and must be made anew."""
        stamp = Timestamp.from_secs(stamp or ask("/dev/state")["clock"]["now"] + 1)
        draft = EventBuilder(Kind(kind), content).tags([Tag.parse(tag) for tag in tags]).custom_created_at(stamp)
        event = draft.finalize_unsigned(self.keys.public_key())
        if kind != SESSION:
            event = event.mine(SingleThreadPow(), max(self.bits, 1))
        answer = await self.relay.send_event(event.sign(self.keys))
        for reason in answer.failed.values():
            if "is in the past" in reason:
                return None
            sys.exit(f"the relay refused a kind {kind}: {reason}")
        return answer.id.to_hex()

    async def insist(self, *event):
        return await self.send(*event) or await self.insist(*event)

    async def find(self, wanted):
        target = ReqTarget.auto([Filter.from_json(json.dumps(wanted))])
        for _ in range(600):
            for event in await self.relay.fetch_events(target, timedelta(seconds=10)):
                return event.id().to_hex()
            await asyncio.sleep(POLL_SECONDS)
        sys.exit(f"no event came for {wanted}")

    async def play(self, session):
        while (view := ask(f"/dev/games/{session}"))["status"] != "concluded":
            players = view["players"]
            seat, other = ("first", "second") if players["first"] == self.key else ("second", "first")
            tags = [["e", session, "", "game_session"]]
            if view["turn"] == seat:
                tags += [["p", players[other], "", "opponent"], ["step", str(view["step"])]]
                await self.send(PLY, tags, random.choice(view["legalMoves"]), view["stamp"])
            elif view["status"] == "over":
                verdict = view["ifConcludedBy"][seat]
                tags += seat_tags(players) + [["result", players[s], str(verdict["result"][s])] for s in players]
                await self.send(CONCLUSION, tags, verdict["status"], view["stamp"])
            await asyncio.sleep(POLL_SECONDS)
        return view


def seat_tags(players):
    return [tag for seat, key in players.items() for tag in (["p", key, "", "player"], ["seat", key, seat])]


async def main():
    state, information = ask("/dev/state"), ask("/", accept="application/nostr+json")
    rules, opponent = state["example"], state.get("opponent")
    relay = Client()
    await relay.add_relay(RelayUrl.parse(DEV.replace("http", "ws", 1)))
    await relay.try_connect(timedelta(seconds=10))
    alice, bob = Player(relay, information), Player(relay, information)

    terms = [["game", rules["game"]], ["e", rules["id"], "", "rules"]]
    terms += [["timing_relay", state["relayUrl"]], ["timing_key", information["self"]]]
    offer = [["time_control", "300", "3"], ["p", opponent or bob.key, "", "opponent"], ["seat", "first"]]
    challenge = await alice.insist(CHALLENGE, terms + offer + [["accept_until", str(state["clock"]["now"] + 300)]])

    if not opponent:
        pairing, position = next(iter(ask(f"/dev/rules/{rules['id']}", {"op": "describe"})["positions"].items()))
        players = {"first": alice.key, "second": bob.key}
        variants = [["variant", key, name] for key, name in zip(players.values(), pairing.split("/"))]
        founding = [["e", challenge, "", "direct_challenge"]]
        await bob.insist(SESSION, terms + founding + seat_tags(players) + variants, position)

    session = await alice.find({"kinds": [SESSION], "authors": [opponent or bob.key], "#e": [challenge]})
    print("session", session)
    view, *_ = await asyncio.gather(*(player.play(session) for player in ([alice] if opponent else [alice, bob])))
    print("moves  ", *(move["move"] for move in view["moves"]))
    print("verdict", view["verdict"]["status"], "{first}-{second}".format(**view["verdict"]["result"]))
    await relay.shutdown()


asyncio.run(main())
