// Sets a process's clock off by the milliseconds in this file's query, so that a long outage takes no real time.
import { ServerResponse } from 'node:http';

const shiftMs = Number(new URL(import.meta.url).search.slice(1));
const { now } = Date;
Date.now = () => now() + shiftMs;

// Node dates its responses by a clock of its own.
const { writeHead } = ServerResponse.prototype;
ServerResponse.prototype.writeHead = function (...args) {
  this.setHeader('Date', new Date(Date.now()).toUTCString());
  return writeHead.apply(this, args);
};
