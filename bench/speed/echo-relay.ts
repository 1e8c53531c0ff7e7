// Answers without checking or storing anything, which shows the most that the load generator can measure.
import { WebSocketServer } from 'ws';

new WebSocketServer({ host: '127.0.0.1', port: Number(process.argv[2]) }).on(
  'connection',
  (socket, request) => {
    socket.on('error', () => {});
    socket.on('message', (data: Buffer) => {
      request.socket.cork();
      process.nextTick(() => request.socket.uncork());
      const isEvent = data.toString('latin1', 2, 7) === 'EVENT';
      socket.send(isEvent ? `["OK","${data.toString('latin1', 16, 80)}",true,""]` : '["EOSE","live"]');
    });
  },
);
