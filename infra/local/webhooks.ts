import { X509Certificate } from "node:crypto";
import { createServer } from "node:https";
import { join } from "node:path";
import * as z from "zod";
import { readTextFile } from "#clusters/text-file.ts";
import { webhook } from "#functions/webhook.ts";
import type { ModeName } from "#journal/records.ts";
import { readSummary } from "#journal/summary.ts";
import type { Ports, ReconcilePorts } from "#runtime/ports.ts";
import { allScopes, controllerOrDefault, type Scope } from "#runtime/scopes.ts";
import { ScopeWebhooks } from "#runtime/webhooks/scope-webhooks.ts";
import { messageOf, SetupError } from "#util/errors.ts";
import { writePrivately } from "./data-folder.ts";
import { functionUrls, withInvocationLog } from "./lambda.ts";
import { closeServer, listenOnLoopback, loopbackCertificate } from "./loopback.ts";
import type { ScopeReadiness } from "./readiness.ts";

const RETRY_MS = 1000;
const CHECK_EVERY_MS = 5000;
const SUMMARY_POLL_MS = 100;
const SUMMARY_POLLS = 100;
const RENEW_WITHIN_MS = 365 * 86_400_000;

const Saved = z.object({ port: z.int(), cert: z.string(), key: z.string() });

/**
 * Serves the `webhook` function over TLS on loopback. The port and the certificate are kept in the data folder, so that
 * a restart answers the webhooks that the last run left registered.
 */
export async function serveWebhook(ports: Ports, data: string) {
  const path = join(data, "webhook.json");
  const saved = await readSaved(path).catch(() => undefined);
  const { cert, key } = saved ?? (await loopbackCertificate("tender-webhook"));
  const handler = withInvocationLog(ports.log, "webhook", webhook(ports));
  const server = createServer({ cert, key }, functionUrls(new Map([["webhook", handler]])));
  // An API server keeps idle connections for 90 s. Closing one first could lose a review that is on its way.
  server.keepAliveTimeout = 120_000;
  const origin = await listenOnLoopback(server, saved?.port ?? 0).catch(() => listenOnLoopback(server, 0));
  const stop = () => closeServer(server);
  const port = Number(new URL(origin).port);
  try {
    if (port !== saved?.port) await writePrivately(path, JSON.stringify({ port, cert, key }));
  } catch (error) {
    await stop();
    throw error;
  }
  return { urls: { webhook: `${origin}/webhook`, webhookCa: btoa(cert) }, stop };
}

/** A file that is damaged costs nothing but a new registration, so it is replaced like a missing one. */
async function readSaved(path: string): Promise<z.infer<typeof Saved> | undefined> {
  const saved = Saved.parse(JSON.parse(await readTextFile(path)));
  return Date.parse(new X509Certificate(saved.cert).validTo) - Date.now() > RENEW_WITHIN_MS ? saved : undefined;
}

/** Webhooks that stay registered after a stop. */
export interface KeptWebhooks {
  scope: string;
  cluster: string;
  mode: ModeName;
  removalCommand: string;
}

/**
 * The embedded host's endpoint ends with its process. So it registers the webhooks at the start, checks them often, since
 * another host may take them over and then die, and reports at the end which ones stay registered.
 */
export class WebhookKeeper {
  readonly #ports: ReconcilePorts;
  readonly #stopped = new AbortController();
  /** By scope, the reason why the API server will never call them, if there is one. */
  readonly #registered = new Map<string, Promise<string | undefined>>();
  /** Each scope that has been active, with the end of its watch. */
  readonly #kept = new Map<string, Promise<ScopeWebhooks | undefined>>();

  constructor(ports: ReconcilePorts) {
    this.#ports = ports;
  }

  /** `dropped` are scopes of the last run that this one leaves out. Their webhooks would hold Jobs for ever. */
  async start(dropped: Scope[] = []): Promise<void> {
    for (const scope of dropped) await this.#withdraw(scope.id, await ScopeWebhooks.of(this.#ports, scope));
    for (const scope of await this.#scopes()) this.followMode(scope);
    await this.watchActiveScopes();
  }

  /** Makes the cluster's webhooks follow the mode that this host has just given the scope. */
  followMode(scope: Scope): void {
    if (!controllerOrDefault(scope).webhooks) return;
    const isObserving = scope.registeredMode.mode === "observe";
    const following = isObserving ? this.#removeOwn(scope) : this.#registerWithRetries(scope.id, { isRoutine: false });
    this.#registered.set(scope.id, following);
  }

  async watchActiveScopes(): Promise<void> {
    for (const scope of (await this.#scopes()).filter(isActive)) {
      if (!this.#kept.has(scope.id)) this.#kept.set(scope.id, this.#keep(scope));
    }
  }

  /** Resolves once the API server calls the scope's webhooks, or with the reason why it never will. */
  async whenCalled(readiness: ScopeReadiness): Promise<ScopeReadiness> {
    if (readiness.isUnreachable) return readiness;
    const withoutWebhooks =
      (await this.#registered.get(readiness.scope)) ?? (await this.#followFirstSummary(readiness));
    this.#stopped.signal.throwIfAborted();
    return { ...readiness, withoutWebhooks };
  }

  /** They stay while a scope is active or paused, or each restart would let Jobs past their queues. */
  async stop(): Promise<KeptWebhooks[]> {
    this.#stopped.abort();
    const scopes = await this.#scopes();
    const keeping = scopes.filter(({ registeredMode }) => registeredMode.mode !== "observe");
    const ending = [...this.#kept].map(async ([id, kept]) => {
      const webhooks = await kept;
      if (!keeping.some((scope) => scope.id === id)) await this.#withdraw(id, webhooks);
    });
    await Promise.all(ending);
    return (await Promise.all(keeping.map((scope) => this.#stillRegistered(scope)))).flat();
  }

  /** A cluster that cannot be asked is taken to have them. */
  async #stillRegistered(scope: Scope): Promise<KeptWebhooks[]> {
    const webhooks = await ScopeWebhooks.of(this.#ports, scope).catch(() => undefined);
    if (!webhooks) return [];
    const found = await webhooks.registration.read().catch(() => undefined);
    if (found && !found.some((registered) => registered && webhooks.isOwn(registered))) return [];
    const { id, cluster, registeredMode } = scope;
    return [{ scope: id, cluster, mode: registeredMode.mode, removalCommand: webhooks.registration.removalCommand }];
  }

  /** Some entries depend on the summary, which a new table gets only with the first decision. */
  async #followFirstSummary({ scope: id, waiting }: ScopeReadiness): Promise<string | undefined> {
    const { table, clock } = this.#ports;
    const { signal } = this.#stopped;
    const scope = await this.#scope(id);
    if (waiting || !scope || !isActive(scope)) return undefined;
    for (let polls = 0; polls < SUMMARY_POLLS && !signal.aborted; polls++) {
      if ((await readSummary(table, id).catch(() => undefined))?.engine !== undefined) break;
      await clock.sleep(SUMMARY_POLL_MS, signal);
    }
    return this.#registerWithRetries(id, { isRoutine: true });
  }

  /** Checks the webhooks until the host stops. Then returns a handle that still works if the cluster has been removed. */
  async #keep(first: Scope): Promise<ScopeWebhooks | undefined> {
    const { id } = first;
    const { signal } = this.#stopped;
    const open = (scope: Scope) => ScopeWebhooks.of(this.#ports, scope).catch(() => undefined);
    let webhooks = await open(first);
    // What failed for good is tried again only once the mode is set anew.
    let failedSince = (await this.#registered.get(id)) && first.registeredMode.since;
    while (!signal.aborted) {
      await this.#ports.clock.sleep(CHECK_EVERY_MS, signal);
      const scope = await this.#scope(id).catch(() => undefined);
      if (!scope) continue;
      webhooks = (await open(scope)) ?? webhooks;
      const { since } = scope.registeredMode;
      if (isActive(scope) && since !== failedSince && (await this.#registerWithRetries(id, { isRoutine: true }))) {
        failedSince = since;
      }
    }
    return webhooks;
  }

  /** Tries until it succeeds, the host stops, or it fails for good, and then says why. Each cause is logged once. */
  async #registerWithRetries(id: string, how: { isRoutine: boolean }): Promise<string | undefined> {
    const { clock, log } = this.#ports;
    const { signal } = this.#stopped;
    for (let logged = ""; !signal.aborted; await clock.sleep(RETRY_MS, signal)) {
      try {
        const scope = await this.#scope(id);
        if (scope) await (await ScopeWebhooks.of(this.#ports, scope))?.followMode(how, signal);
        return undefined;
      } catch (error) {
        const fields = { scope: id, cause: messageOf(error) };
        if (error instanceof SetupError) {
          log.error("The webhooks are not registered as they should be, so Jobs are unchecked or refused", fields);
          return fields.cause;
        }
        const isNewCause = fields.cause !== logged && !signal.aborted;
        if (isNewCause) log.warn("Cannot register the webhooks; Tender keeps trying", fields);
        logged = fields.cause;
      }
    }
    return undefined;
  }

  async #withdraw(scope: string, webhooks: ScopeWebhooks | undefined): Promise<void> {
    await webhooks?.registration.withdraw(webhooks.isOwn).catch((error: unknown) => {
      const message = `The webhooks may be left registered, and would block writes. Run: ${webhooks.registration.removalCommand}`;
      this.#ports.log.error(message, { scope, cause: messageOf(error) });
    });
  }

  /**
   * An observer removes what its own last run left, and only reports another's: it takes a probe to tell a dead
   * registration from a live one, and even a dry run is authorised as a write. Each resync tries the removal again.
   */
  async #removeOwn(scope: Scope): Promise<undefined> {
    const webhooks = await ScopeWebhooks.of(this.#ports, scope).catch(() => undefined);
    const isLeft = async () => (await webhooks?.registration.read().catch(() => undefined))?.some(Boolean);
    if (!webhooks || !(await isLeft())) return;
    await webhooks.followMode({ isRoutine: true }, this.#stopped.signal).catch(() => {});
    if (!(await isLeft())) return;
    this.#ports.log.warn(
      `Cluster ${scope.cluster} has the webhooks of another Tender. If that one no longer runs, they block writes. ` +
        `Remove them with: ${webhooks.registration.removalCommand}`,
      { scope: scope.id },
    );
  }

  async #scopes(): Promise<Scope[]> {
    return (await allScopes(this.#ports)).filter((scope) => controllerOrDefault(scope).webhooks);
  }

  async #scope(id: string): Promise<Scope | undefined> {
    return (await this.#scopes()).find((scope) => scope.id === id);
  }
}

const isActive = ({ registeredMode }: Scope) => registeredMode.mode === "active";
