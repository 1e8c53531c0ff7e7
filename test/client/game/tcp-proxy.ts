// A TCP proxy on loopback whose WebSockets can die without a word, as when a phone changes its network.

import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';

export async function tcpProxy(targetPort: number) {
  const sockets = new Set<Socket>();
  const webSockets = new Map<Socket, Socket>();
  let isAway = false;
  const server = createServer((near) => {
    if (isAway) return void near.destroy();
    const far = connect(targetPort, '127.0.0.1');
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
    near.once('data', (head) => /^upgrade: websocket/im.test(String(head)) && webSockets.set(near, far));
    near.on('close', () => webSockets.delete(near));
    far.on('error', () => near.destroy());
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return {
    port: (server.address() as AddressInfo).port,
    /** While the server is away, no connection lasts. */
    setAway(value: boolean) {
      isAway = value;
      if (isAway) for (const socket of sockets) socket.destroy();
    },
    /** The open WebSockets stay open, and carry nothing more. Gives their number. */
    silence() {
      const { size } = webSockets;
      for (const [near, far] of webSockets) {
        near.unpipe(far);
        far.unpipe(near);
      }
      webSockets.clear();
      return size;
    },
  };
}
