// What the bad clients have in common.

import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { frame } from '../../speed/wire.js';
import { HANDSHAKE, rawSocket, statusOn } from '../peers.js';
import type { Server } from '../processes.js';
import { MIB, type Trial, times, unlessHung } from '../trial.js';

export interface Abuse {
  flags?: string[];
  /** The server will take no new game, so the players play only the one that they found first. */
  stopsNewGames?: boolean;
  /** Fills the store. It may give the digest of a blob that the player is to read as well. */
  prepare?(trial: Trial, server: Server): Promise<string | undefined>;
  /** Leaves its sockets open, and says what it did. */
  run(trial: Trial, server: Server, largeBlob: string): Promise<string>;
}

/** The player is at 127.0.0.1. */
export const STRANGER = '127.0.0.2';
export const strangerAt = (index: number): string => `127.0.1.${index + 1}`;

export async function open(
  trial: Trial,
  { port }: Server,
  count: number,
  text: string,
  from: string = STRANGER,
): Promise<Socket[]> {
  const sockets: Socket[] = [];
  while (sockets.length < count) {
    const burst = Math.min(100, count - sockets.length);
    sockets.push(...(await Promise.all(times(burst, () => rawSocket(trial, port, from, text)))));
  }
  return sockets;
}

export async function openWebSockets(
  trial: Trial,
  server: Server,
  count: number,
  from?: string,
): Promise<Socket[]> {
  const sockets = await open(trial, server, count, HANDSHAKE, from);
  const statuses = await Promise.all(sockets.map(statusOn));
  trial.expect(
    statuses.every((status) => status === 101),
    'a handshake within the limits was refused',
  );
  return sockets;
}

export function frames(count: number, message: (index: number) => unknown[]): Buffer {
  return Buffer.concat(times(count, (index) => frame(JSON.stringify(message(index)))));
}

export function write(socket: Socket, bytes: Buffer): Promise<unknown> {
  return unlessHung('a write', new Promise((resolve) => socket.write(bytes, resolve)));
}

/** Sends the same bytes again and again on every socket, reading and dropping the answers. */
export async function pour(trial: Trial, sockets: Socket[], bytes: Buffer): Promise<string> {
  let sent = 0;
  let isPouring = true;
  const again = (socket: Socket): void => {
    socket.write(bytes, (error) => {
      if (error || !isPouring) return;
      sent += bytes.length;
      setImmediate(again, socket);
    });
  };
  for (const socket of sockets) again(socket.resume());
  await sleep(trial.size(6000, 300));
  isPouring = false;
  return `${sockets.length} sockets sent ${Math.round(sent / MIB)} MiB`;
}
