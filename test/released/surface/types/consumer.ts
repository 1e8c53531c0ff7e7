// Compiles only while a program written against the released types still compiles against today's.
import type * as Today from 'rulekeep';
import type * as TodaysPlay from 'rulekeep/play';
import type * as Client from './0.1.0/client.js';
import type * as Common from './0.1.0/common.js';
import type * as Dev from './0.1.0/dev.js';
import type * as Host from './0.1.0/host.js';
import type * as Play from './0.1.0/play.js';
import type * as Server from './0.1.0/server.js';
import type { Fits, Gone, None } from './compatibility.js';

/** Functions and classes. */
export type Values = [
  Fits<typeof Today.Failure, typeof Common.Failure>,
  None<Gone<typeof Common.Failure, typeof Today.Failure>>,
  Fits<typeof Today.startServer, typeof Server.startServer>,
  None<Gone<typeof Server.startServer, typeof Today.startServer>>,
  Fits<typeof Today.startDev, typeof Dev.startDev>,
  None<Gone<typeof Dev.startDev, typeof Today.startDev>>,
  Fits<typeof Today.openHost, typeof Host.openHost>,
  None<Gone<typeof Host.openHost, typeof Today.openHost>>,
  Fits<typeof Today.ModuleError, typeof Host.ModuleError>,
  None<Gone<typeof Host.ModuleError, typeof Today.ModuleError>>,
  Fits<typeof Today.NoAnswer, typeof Host.NoAnswer>,
  None<Gone<typeof Host.NoAnswer, typeof Today.NoAnswer>>,
  Fits<typeof Today.publish, typeof Client.publish>,
  None<Gone<typeof Client.publish, typeof Today.publish>>,
  Fits<typeof Today.verify, typeof Client.verify>,
  None<Gone<typeof Client.verify, typeof Today.verify>>,
  Fits<typeof Today.replay, typeof Client.replay>,
  None<Gone<typeof Client.replay, typeof Today.replay>>,
];

export type PlayValues = [Fits<typeof TodaysPlay, typeof Play>, None<Gone<typeof Play, typeof TodaysPlay>>];

/** Types that a program makes, and hands over. */
export type Given = [
  Fits<Server.ServerOptions, Today.ServerOptions>,
  None<Gone<Server.ServerOptions, Today.ServerOptions>>,
  Fits<Dev.DevOptions, Today.DevOptions>,
  None<Gone<Dev.DevOptions, Today.DevOptions>>,
  Fits<Dev.Fault, Today.Fault>,
  None<Gone<Dev.Fault, Today.Fault>>,
  Fits<Host.HostOptions, Today.HostOptions>,
  None<Gone<Host.HostOptions, Today.HostOptions>>,
  Fits<Client.PublishOptions, Today.PublishOptions>,
  None<Gone<Client.PublishOptions, Today.PublishOptions>>,
  Fits<Client.VerifyOptions, Today.VerifyOptions>,
  None<Gone<Client.VerifyOptions, Today.VerifyOptions>>,
  Fits<Client.ReplayOptions, Today.ReplayOptions>,
  None<Gone<Client.ReplayOptions, Today.ReplayOptions>>,
  Fits<Partial<Server.Limits>, Partial<Today.Limits>>,
  None<Gone<Partial<Server.Limits>, Partial<Today.Limits>>>,
  Fits<Play.RoundOptions<'a'>, TodaysPlay.RoundOptions<'a'>>,
  None<Gone<Play.RoundOptions<'a'>, TodaysPlay.RoundOptions<'a'>>>,
  Fits<Play.Transcript, TodaysPlay.Transcript>,
  None<Gone<Play.Transcript, TodaysPlay.Transcript>>,
];

/** Types that a program is handed. */
export type Received = [
  Fits<Today.Failure, Common.Failure>,
  None<Gone<Common.Failure, Today.Failure>>,
  Fits<Today.Server, Server.Server>,
  None<Gone<Server.Server, Today.Server>>,
  Fits<Today.Limits, Server.Limits>,
  None<Gone<Server.Limits, Today.Limits>>,
  Fits<Today.Dev, Dev.Dev>,
  None<Gone<Dev.Dev, Today.Dev>>,
  Fits<Today.LogEntry, Dev.LogEntry>,
  None<Gone<Dev.LogEntry, Today.LogEntry>>,
  Fits<Today.Host, Host.Host>,
  None<Gone<Host.Host, Today.Host>>,
  Fits<Today.ModuleError, Host.ModuleError>,
  None<Gone<Host.ModuleError, Today.ModuleError>>,
  Fits<Today.NoAnswer, Host.NoAnswer>,
  None<Gone<Host.NoAnswer, Today.NoAnswer>>,
  Fits<Today.PublishResult, Client.PublishResult>,
  None<Gone<Client.PublishResult, Today.PublishResult>>,
  Fits<Today.VerifyResult, Client.VerifyResult>,
  None<Gone<Client.VerifyResult, Today.VerifyResult>>,
  Fits<Today.ReplayResult, Client.ReplayResult>,
  None<Gone<Client.ReplayResult, Today.ReplayResult>>,
  Fits<TodaysPlay.Dice, Play.Dice>,
  None<Gone<Play.Dice, TodaysPlay.Dice>>,
  Fits<TodaysPlay.PlayError, Play.PlayError>,
  None<Gone<Play.PlayError, TodaysPlay.PlayError>>,
  Fits<TodaysPlay.PlayErrorCode, Play.PlayErrorCode>,
  None<Gone<Play.PlayErrorCode, TodaysPlay.PlayErrorCode>>,
  Fits<TodaysPlay.Forfeit, Play.Forfeit>,
  None<Gone<Play.Forfeit, TodaysPlay.Forfeit>>,
  Fits<TodaysPlay.Opened, Play.Opened>,
  None<Gone<Play.Opened, TodaysPlay.Opened>>,
  Fits<TodaysPlay.Opened<'a'>, Play.Opened<'a'>>,
  None<Gone<Play.Opened<'a'>, TodaysPlay.Opened<'a'>>>,
  Fits<TodaysPlay.Sealed, Play.Sealed>,
  None<Gone<Play.Sealed, TodaysPlay.Sealed>>,
  Fits<TodaysPlay.Sealed<'a'>, Play.Sealed<'a'>>,
  None<Gone<Play.Sealed<'a'>, TodaysPlay.Sealed<'a'>>>,
  Fits<TodaysPlay.SeatView, Play.SeatView>,
  None<Gone<Play.SeatView, TodaysPlay.SeatView>>,
  Fits<TodaysPlay.SeatView<'a'>, Play.SeatView<'a'>>,
  None<Gone<Play.SeatView<'a'>, TodaysPlay.SeatView<'a'>>>,
  Fits<TodaysPlay.Verdict, Play.Verdict>,
  None<Gone<Play.Verdict, TodaysPlay.Verdict>>,
];

/** Types that travel both ways. */
export type Exchanged = [
  Fits<Common.NostrEvent, Today.NostrEvent>,
  Fits<Today.NostrEvent, Common.NostrEvent>,
  None<Gone<Common.NostrEvent, Today.NostrEvent>>,
  Fits<Common.FailureKind, Today.FailureKind>,
  Fits<Today.FailureKind, Common.FailureKind>,
  None<Gone<Common.FailureKind, Today.FailureKind>>,
  Fits<Server.Logger, Today.Logger>,
  Fits<Today.Logger, Server.Logger>,
  None<Gone<Server.Logger, Today.Logger>>,
  Fits<Dev.DevAccount, Today.DevAccount>,
  Fits<Today.DevAccount, Dev.DevAccount>,
  None<Gone<Dev.DevAccount, Today.DevAccount>>,
  Fits<Play.Roll, TodaysPlay.Roll>,
  Fits<TodaysPlay.Roll, Play.Roll>,
  None<Gone<Play.Roll, TodaysPlay.Roll>>,
  Fits<Play.Round, TodaysPlay.Round>,
  Fits<TodaysPlay.Round, Play.Round>,
  None<Gone<Play.Round, TodaysPlay.Round>>,
  Fits<Play.Round<'a'>, TodaysPlay.Round<'a'>>,
  Fits<TodaysPlay.Round<'a'>, Play.Round<'a'>>,
  None<Gone<Play.Round<'a'>, TodaysPlay.Round<'a'>>>,
  Fits<Play.Reveal, TodaysPlay.Reveal>,
  Fits<TodaysPlay.Reveal, Play.Reveal>,
  None<Gone<Play.Reveal, TodaysPlay.Reveal>>,
  Fits<Play.Reveal<'a'>, TodaysPlay.Reveal<'a'>>,
  Fits<TodaysPlay.Reveal<'a'>, Play.Reveal<'a'>>,
  None<Gone<Play.Reveal<'a'>, TodaysPlay.Reveal<'a'>>>,
];
