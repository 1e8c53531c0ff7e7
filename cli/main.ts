#!/usr/bin/env node
// The `rulekeep` command: gives `run` this process.

import { processIo } from './process-io.js';
import { run } from './run.js';

process.exitCode = await run(process.argv.slice(2), processIo());
