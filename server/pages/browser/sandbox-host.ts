// Runs a module in a Web Worker, whose script comes from the server of this page.

import type { Sandbox } from '../../../shared/module/worker.js';
import { workerSandbox } from './worker-sandbox.js';

export const BROWSER_SANDBOX: Sandbox = workerSandbox(new URL('sandbox.js', import.meta.url).href, 'module');
