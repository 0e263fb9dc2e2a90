import { acquireLease, ensureTimer } from "#journal/lease.ts";
import { messageOf } from "#util/errors.ts";
import { isGenuine } from "#admin/requests.ts";
import { runAdminRequest } from "#admin/handle.ts";
import type { ReconcilePorts, Wake } from "#runtime/ports.ts";
import { findScope, type Scope } from "#runtime/scopes.ts";
import { hasTime, workShift } from "./loop.ts";
import { type Rest, WarmScopes } from "./scope-cache.ts";

const RETRY_MS = 10_000;
const COMPACT_UNTIL_MS = 8000;
/** Lambda's own guard against loops is off, since timers are loops. So a scope this long at work stops waking itself. */
const RUNAWAY_MS = 15 * 60_000;

export class Reconciler {
  readonly #ports: ReconcilePorts;
  readonly #warm: WarmScopes;

  constructor(ports: ReconcilePorts) {
    this.#ports = ports;
    this.#warm = new WarmScopes(ports);
  }

  /** Throws where the wake should be delivered again. */
  async handle(wake: Wake, timeLeft: () => number): Promise<void> {
    const scope = await findScope(this.#ports, wake.scope);
    if (!scope) return this.#ports.log.warn("Dropped a wake for a scope that is not registered", { scope: wake.scope });
    if (wake.errand) {
      if (await isGenuine(this.#ports.table, scope, wake.errand))
        return runAdminRequest(this.#ports, scope, wake.errand, timeLeft);
      return this.#ports.log.warn("Dropped an errand that the API did not ask for", { scope: scope.id });
    }

    try {
      if (wake.isNews && (await this.#isOldNews(scope))) return;
      await this.#reconcile(scope, wake, timeLeft);
    } catch (error) {
      // Else the wake would be old news when it comes again, though its timer may never have been sent.
      const warm = this.#warm.peek(scope);
      if (warm) warm.rest = undefined;
      // SQS delivers a failed message again only after minutes. A timer replaces it, since both would multiply the wakes.
      await this.#wakeAt(this.#ports.clock.now() + RETRY_MS, wake).catch(() => Promise.reject(error));
      this.#ports.log.error("A wake failed, and a timer will repeat it", { scope: scope.id, cause: messageOf(error) });
    }
  }

  /** Most entries that ingest announces only echo Tender's own writes, which a pass has acted on already. */
  async #isOldNews(scope: Scope): Promise<boolean> {
    const warm = this.#warm.peek(scope);
    if (!warm?.rest) return false;
    const { revision } = warm.rest;
    await warm.journal.catchUp();
    return revision === warm.journal.snapshot.revision;
  }

  /** Takes up the scope where this function left it, unless another has worked on it since. */
  async #resume(scope: Scope): Promise<Rest | undefined> {
    const warm = this.#warm.peek(scope);
    if (!warm?.rest) return undefined;
    const { rest } = warm;
    warm.rest = undefined;
    return (await rest.lease.resume()) ? rest : undefined;
  }

  async #reconcile(scope: Scope, wake: Wake, timeLeft: () => number): Promise<void> {
    while (hasTime({ timeLeft })) {
      // Any other wake may be about a table that has lost items, so it reads everything again.
      const rest = wake.isNews ? await this.#resume(scope) : undefined;
      const lease = rest?.lease ?? (await acquireLease(this.#ports, scope.id));
      // The holder will see what this wake is about, unless it has died.
      if ("heldUntil" in lease) return this.#wakeAt(lease.heldUntil, wake);

      const warm = this.#warm.take(scope);
      const { journal } = warm;
      const shift = { ...warm, scope, lease, timeLeft, bearings: rest?.bearings };
      const { last, bearings } = await workShift(this.#ports, shift).finally(() => {
        this.#warm.keep(scope, warm);
        return lease.release();
      });
      warm.rest = { lease, bearings, revision: last?.revision };
      // A wake that found the lease held has left its news to this holder.
      await journal.catchUp();
      const isQuiet = last?.revision === journal.snapshot.revision;
      if (!isQuiet && hasTime({ timeLeft })) continue;

      const busyMs = await lease.recordBusy(!hasTime({ timeLeft }));
      if (busyMs > RUNAWAY_MS) this.#reportRunaway(scope, busyMs);
      else if (!isQuiet) await this.#ports.queue.send(wake);
      else if (last.wakeAt !== undefined) await this.#wakeAt(last.wakeAt, wake);
      return journal.compactIfDue(() => timeLeft() > COMPACT_UNTIL_MS);
    }
    await this.#ports.queue.send(wake);
  }

  #reportRunaway({ id }: Scope, busyMs: number): void {
    const message = "A scope does not come to rest, so only events and resync wake it now. See `tender history`.";
    this.#ports.log.error(message, { scope: id, reason: "Runaway", minutes: Math.round(busyMs / 60_000) });
    this.#ports.meter?.("RunawayScopes", 1);
  }

  #wakeAt(at: number, { scope, timerAt: fired }: Wake): Promise<void> {
    const send = (delaySeconds: number, timerAt: number) => this.#ports.queue.send({ scope, timerAt }, delaySeconds);
    return ensureTimer(this.#ports, scope, { at, fired, send, queue: this.#ports.queue.id });
  }
}
