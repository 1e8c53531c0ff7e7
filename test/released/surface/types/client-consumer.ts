// Compiles only while a program written against a released `rulekeep/client` still compiles against today's.
import type * as Today from 'rulekeep/client';
import type * as Common from './0.1.0/common.js';
import type * as Host from './0.1.0/host.js';
import type * as Released from './0.2.0/game-client.js';
import type * as Added from './0.3.0/game-client.js';
import type { Fits, Gone, None } from './compatibility.js';

/** Functions and classes. */
export type Values = [
  Fits<typeof Today.Failure, typeof Released.Failure>,
  None<Gone<typeof Released.Failure, typeof Today.Failure>>,
  Fits<typeof Today.ModuleError, typeof Released.ModuleError>,
  None<Gone<typeof Released.ModuleError, typeof Today.ModuleError>>,
  Fits<typeof Today.NoAnswer, typeof Released.NoAnswer>,
  None<Gone<typeof Released.NoAnswer, typeof Today.NoAnswer>>,
  Fits<typeof Today.Refused, typeof Released.Refused>,
  None<Gone<typeof Released.Refused, typeof Today.Refused>>,
  Fits<typeof Today.createClient, typeof Released.createClient>,
  None<Gone<typeof Released.createClient, typeof Today.createClient>>,
  Fits<typeof Today.connect, typeof Released.connect>,
  None<Gone<typeof Released.connect, typeof Today.connect>>,
  Fits<typeof Today.keySigner, typeof Released.keySigner>,
  None<Gone<typeof Released.keySigner, typeof Today.keySigner>>,
];

/** Types that a program makes, and hands over. */
export type Given = [
  Fits<Released.ClientOptions, Today.ClientOptions>,
  None<Gone<Released.ClientOptions, Today.ClientOptions>>,
  Fits<Released.ConnectionOptions, Today.ConnectionOptions>,
  None<Gone<Released.ConnectionOptions, Today.ConnectionOptions>>,
  Fits<Released.WaitOptions, Today.WaitOptions>,
  None<Gone<Released.WaitOptions, Today.WaitOptions>>,
  Fits<Released.GameTerms, Today.GameTerms>,
  None<Gone<Released.GameTerms, Today.GameTerms>>,
  Fits<Released.ChallengeOptions, Today.ChallengeOptions>,
  None<Gone<Released.ChallengeOptions, Today.ChallengeOptions>>,
  Fits<Released.PoolOptions, Today.PoolOptions>,
  None<Gone<Released.PoolOptions, Today.PoolOptions>>,
  Fits<Released.TimeControl, Today.TimeControl>,
  None<Gone<Released.TimeControl, Today.TimeControl>>,
  Fits<Released.Draft, Today.Draft>,
  None<Gone<Released.Draft, Today.Draft>>,
  Fits<Released.Filter, Today.Filter>,
  None<Gone<Released.Filter, Today.Filter>>,
  Fits<Released.SubscriptionHandlers, Today.SubscriptionHandlers>,
  None<Gone<Released.SubscriptionHandlers, Today.SubscriptionHandlers>>,
  Fits<Added.ConnectionOptions, Today.ConnectionOptions>,
  None<Gone<Added.ConnectionOptions, Today.ConnectionOptions>>,
];

/** Types that a program is handed. */
export type Received = [
  Fits<Today.Client, Released.Client>,
  None<Gone<Released.Client, Today.Client>>,
  Fits<Today.Connection, Released.Connection>,
  None<Gone<Released.Connection, Today.Connection>>,
  Fits<Today.Rules, Released.Rules>,
  None<Gone<Released.Rules, Today.Rules>>,
  Fits<Today.Challenge, Released.Challenge>,
  None<Gone<Released.Challenge, Today.Challenge>>,
  Fits<Today.Game, Released.Game>,
  None<Gone<Released.Game, Today.Game>>,
  Fits<Today.GameView, Released.GameView>,
  None<Gone<Released.GameView, Today.GameView>>,
  Fits<Today.Refused, Released.Refused>,
  None<Gone<Released.Refused, Today.Refused>>,
  Fits<Today.Connection, Added.Connection>,
  None<Gone<Added.Connection, Today.Connection>>,
  Fits<Today.GameView, Added.GameView>,
  None<Gone<Added.GameView, Today.GameView>>,
  Fits<Today.Verdict, Host.Verdict>,
  None<Gone<Host.Verdict, Today.Verdict>>,
];

/** Types that travel both ways. */
export type Exchanged = [
  Fits<Released.Signer, Today.Signer>,
  Fits<Today.Signer, Released.Signer>,
  None<Gone<Released.Signer, Today.Signer>>,
  Fits<Common.NostrEvent, Today.NostrEvent>,
  Fits<Today.NostrEvent, Common.NostrEvent>,
  None<Gone<Common.NostrEvent, Today.NostrEvent>>,
  Fits<Common.FailureKind, Today.FailureKind>,
  Fits<Today.FailureKind, Common.FailureKind>,
  None<Gone<Common.FailureKind, Today.FailureKind>>,
  Fits<Host.Seat, Today.Seat>,
  Fits<Today.Seat, Host.Seat>,
  None<Gone<Host.Seat, Today.Seat>>,
];
