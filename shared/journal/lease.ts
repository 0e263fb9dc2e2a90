import { randomUUID } from "node:crypto";
import * as z from "zod";
import { FORMAT, parseStored } from "./format.ts";
import { type Store, type Table, unlessFromFastClock } from "./store.ts";

const LEASE_MS = 6000;
const RETRY_MS = 200;
/** The longest delay that SQS takes. */
const MAX_TIMER_SECONDS = 900;

const LeaseItem = z.object({
  holder: z.string().optional(),
  expiresAt: z.number().optional(),
  /** When the earliest pending timer is due. */
  timerAt: z.number().optional(),
  /** The queue that holds it, if that ends with its process. */
  timerIn: z.string().optional(),
  /** Since when every holder has run out of time before it ran out of work. 0 if the last one did not. */
  busySince: z.number().optional(),
});

const leaseKey = (scope: string) => ({ pk: `scope#${scope}`, sk: "lease" });

async function readLease(table: Table, scope: string) {
  // A lease is written without a format, which stands for format 1.
  return parseStored(LeaseItem, { format: FORMAT, ...(await table.get(leaseKey(scope))) });
}

/** Keeps passes from duplicating work. Nothing that matters for safety depends on it. */
export interface Lease {
  /** Extends the lease once a third of it is used. False if another holder has taken it. */
  keep(): Promise<boolean>;
  release(): Promise<void>;
  /** Takes it again after its release, with no read. False if there has been another holder since. */
  resume(): Promise<boolean>;
  /** Records whether this holder ran out of time, and returns for how long the scope has had work left. */
  recordBusy(isBusy: boolean): Promise<number>;
}

export async function acquireLease({ table, clock }: Store, scope: string): Promise<Lease | { heldUntil: number }> {
  const key = leaseKey(scope);
  const old = await readLease(table, scope);
  const heldUntil = unlessFromFastClock(old.expiresAt ?? 0, clock.now(), LEASE_MS);
  if (heldUntil > clock.now()) return { heldUntil };

  const holder = randomUUID();
  let expiresAt = clock.now() + LEASE_MS;
  const isOurs = await table.update(key, { holder, expiresAt }, { holder: old.holder, expiresAt: old.expiresAt });
  // After a lost reply, the SDK's retry fails against our own update.
  if (!isOurs && (await readLease(table, scope)).holder !== holder) return { heldUntil: expiresAt };
  let { busySince = 0 } = old;
  function extend() {
    expiresAt = clock.now() + LEASE_MS;
    return table.update(key, { expiresAt }, { holder });
  }
  return {
    keep: async () => expiresAt - clock.now() > (LEASE_MS * 2) / 3 || extend(),
    resume: extend,
    async release() {
      await table.update(key, { expiresAt: 0 }, { holder });
    },
    async recordBusy(isBusy) {
      const since = isBusy ? busySince || clock.now() : 0;
      if (since !== busySince) await table.update(key, { busySince: since });
      busySince = since;
      return isBusy ? clock.now() - busySince : 0;
    },
  };
}

/** Does the work under the lease, which it waits for. Undefined if the signal aborts first. */
export async function underLease<T>(
  store: Store,
  name: string,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T | undefined> {
  let lease = await acquireLease(store, name);
  while ("heldUntil" in lease) {
    await store.clock.sleep(RETRY_MS, signal);
    if (signal.aborted) return undefined;
    lease = await acquireLease(store, name);
  }
  const done = new AbortController();
  const keeping = keepUntil(store, lease, done.signal);
  try {
    return await work();
  } finally {
    done.abort();
    await keeping;
    await lease.release();
  }
}

async function keepUntil({ clock }: Store, lease: Lease, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await lease.keep().catch(() => {});
    await clock.sleep(LEASE_MS / 6, signal);
  }
}

interface Timer {
  at: number;
  /** The timer that caused this wake, which has passed even if this machine's clock is behind. */
  fired?: number;
  /** Names a queue that ends with its process. A timer in another one may never fire, and so does not count. */
  queue?: string;
  send(delaySeconds: number, timerAt: number): Promise<void>;
}

/** Sends a timer only if none is pending that is due as soon. Otherwise each wake would add one for ever. */
export async function ensureTimer({ table, clock }: Store, scope: string, timer: Timer): Promise<void> {
  const { timerAt: recorded, timerIn = "" } = await readLease(table, scope);
  const { queue = "" } = timer;
  const pending = timerIn === queue ? recorded : undefined;
  const now = clock.now();
  const timerAt = Math.max(now, Math.min(timer.at, now + MAX_TIMER_SECONDS * 1000));
  if (pending !== undefined && pending > now && pending !== timer.fired && pending <= timerAt) return;

  // Sent before it is recorded: a crash between the two repeats a timer, and loses none. So does a failure here.
  await timer.send(Math.ceil((timerAt - now) / 1000), timerAt);
  await table.update(leaseKey(scope), { timerAt, timerIn: queue }, { timerAt: recorded }).catch(() => {});
}
