// An ext4 file system in an image. A copy of the image, taken while it is mounted, lacks what was not synced.
import { execFileSync, spawnSync } from 'node:child_process';
import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Running } from '../../../test/support/program.js';
import { startProgram } from '../processes.js';
import { MIB, type Trial } from '../trial.js';

/** In a namespace of its own, so the mount and its loop device go with the process. Only a sync commits the journal. */
const MOUNT = 'mount -o loop,commit=600 "$0/image" "$0/point" && echo mounted && exec cat';

function format(directory: string): void {
  const image = join(directory, 'image');
  mkdirSync(join(directory, 'point'));
  writeFileSync(image, '');
  truncateSync(image, 128 * MIB);
  execFileSync('mkfs.ext4', ['-q', '-b', '4096', '-J', 'size=4', '-E', 'lazy_itable_init=0', image]);
}

export function hasLoopDevice(): boolean {
  const directory = mkdtempSync(join(tmpdir(), 'rulekeep-survival-'));
  try {
    format(directory);
    return spawnSync('unshare', ['-m', 'sh', '-c', MOUNT, directory]).status === 0;
  } catch {
    return false;
  } finally {
    rmSync(directory, { recursive: true });
  }
}

export class LoopDisk {
  private holder!: Running;

  static async make(trial: Trial): Promise<LoopDisk> {
    const disk = new LoopDisk(trial, trial.directory());
    format(disk.directory);
    await disk.mount();
    return disk;
  }

  private constructor(
    private readonly trial: Trial,
    private readonly directory: string,
  ) {}

  /** It changes with each cut. */
  get root(): string {
    return `/proc/${this.holder.child.pid}/root${this.directory}/point`;
  }

  sync(): void {
    execFileSync('sync', ['--file-system', this.root]);
  }

  /** The number of writes that have reached the device. */
  writes(): number {
    const { dev } = statSync(this.root);
    const device = `${(dev >> 8) & 0xfff}:${(dev & 0xff) | ((dev >> 12) & 0xfff00)}`;
    return Number(readFileSync(`/sys/dev/block/${device}/stat`, 'utf8').trim().split(/ +/)[4]);
  }

  /** Call once the writer is dead. The disk comes back as a power cut would have left it. */
  async cutPower(): Promise<void> {
    const [image, copy] = [join(this.directory, 'image'), join(this.directory, 'copy')];
    const changedAt = (): bigint => statSync(image, { bigint: true }).mtimeNs;
    // The kernel may write back meanwhile, and no power cut gives a mix of two instants.
    for (let before = 0n; before !== changedAt(); execFileSync('cp', ['--sparse=always', image, copy]))
      before = changedAt();
    await this.holder.stop('SIGKILL');
    renameSync(copy, image);
    await this.mount();
  }

  private async mount(): Promise<void> {
    this.holder = startProgram(this.trial, 'unshare', ['-m', 'sh', '-c', MOUNT, this.directory]);
    await this.holder.waitFor(/mounted\n/);
  }
}
