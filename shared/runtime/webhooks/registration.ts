import type { ClusterApi } from "#clusters/api.ts";
import {
  CONFIGURATION_KINDS,
  clientConfig,
  configurationNames,
  type Endpoint,
  probeWebhook,
  webhookOf,
} from "#clusters/webhook-configuration.ts";
import type { WebhookEntry } from "#contract/engine.ts";
import type { Clock } from "#journal/store.ts";
import { SetupError } from "#util/errors.ts";
import { digest } from "#util/json.ts";
import { Configuration, type Registered, sendProbe, whoAmI } from "./configuration.ts";

const PHASES = ["mutate", "validate"] as const;
const TAKES_EFFECT_SECONDS = 10;
const POLL_MS = 100;
/** A host that is busy starting may miss one. */
const PROBE_ATTEMPTS = 3;

/** The entries that a scope should have. */
export interface Wanted {
  entries: readonly WebhookEntry[];
  /** With no summary, as after the table was emptied, entries that depend on one are missing. They must not be removed. */
  isPartial: boolean;
}

/** The name of a configuration's probe identifies its owner, so a function needs no state to recognise its own. */
export function isOwn({ probe }: Registered, endpoint: Endpoint): boolean {
  return probe?.startsWith(ownerPrefix(endpoint)) ?? false;
}

export function callsEndpoint(registered: Registered, endpoint: Endpoint): boolean {
  return isOwn(registered, endpoint) && registered.probeUrl === clientConfig(endpoint, "probe").url;
}

/** An embedded host is known by its certificate, since a restart may find its port taken. */
const ownerPrefix = ({ url, caBundle }: Endpoint) => `probe-${digest(caBundle ? { caBundle } : { url }).slice(0, 16)}-`;

function probeName(endpoint: Endpoint, content: unknown): string {
  return `${ownerPrefix(endpoint)}${digest([endpoint.url, content]).slice(0, 8)}.tender.dev`;
}

function inPhase({ entries, isPartial }: Wanted, phase: WebhookEntry["phase"]): Wanted {
  return { entries: entries.filter((entry) => entry.phase === phase), isPartial };
}

/** One engine's webhooks in one cluster. The names of its configurations are fixed, so an install replaces any other. */
export class Registration {
  readonly #api: ClusterApi;
  readonly #clock: Clock;
  readonly #phases: { phase: WebhookEntry["phase"]; configuration: Configuration }[];
  readonly #trial: Configuration;

  constructor(api: ClusterApi, clock: Clock, engine: string) {
    const { own, trial } = configurationNames(engine);
    this.#api = api;
    this.#clock = clock;
    this.#phases = PHASES.map((phase) => ({
      phase,
      configuration: new Configuration(api, CONFIGURATION_KINDS[phase], own),
    }));
    this.#trial = new Configuration(api, CONFIGURATION_KINDS.validate, trial);
  }

  get removalCommand(): string {
    const references = this.#phases.map(({ configuration }) => configuration.reference);
    return `kubectl delete --ignore-not-found ${references.join(" ")}`;
  }

  /** For each phase, what the cluster has. */
  read(): Promise<(Registered | undefined)[]> {
    return Promise.all(this.#phases.map(({ configuration }) => configuration.read()));
  }

  /** Registers only a probe and waits for the API server to call it, so an unreachable endpoint blocks no writes. */
  async testEndpoint(endpoint: Endpoint, signal: AbortSignal): Promise<void> {
    const probe = probeName(endpoint, "trial");
    try {
      await this.#trial.apply([probeWebhook(probe, endpoint)]);
      await this.#confirm(probe, endpoint, signal);
    } finally {
      await this.#remove(this.#trial, (registered) => isOwn(registered, endpoint));
    }
  }

  /** Resolves once the API server calls the entries. */
  async install(wanted: Wanted, endpoint: Endpoint, signal: AbortSignal): Promise<void> {
    const user = await whoAmI(this.#api);
    for (const { phase, configuration } of this.#phases) {
      const own = inPhase(wanted, phase);
      const probe = probeName(endpoint, [phase, own, user]);
      const webhooks = own.entries.map((entry) => webhookOf(entry, endpoint, user));
      const stored = wanted.isPartial ? ((await configuration.read())?.webhooks ?? []) : [];
      const kept = stored
        .filter(({ name }) => !webhooks.some((webhook) => webhook.name === name))
        .map((webhook) => ({ ...webhook, clientConfig: clientConfig(endpoint, phase) }));
      signal.throwIfAborted();
      await configuration.apply([probeWebhook(probe, endpoint), ...webhooks, ...kept]);
      await this.#confirm(probe, endpoint, signal);
    }
  }

  /** Whether both configurations exist, and are either up to date or those of another host that still answers. */
  async isInForce(wanted: Wanted, endpoint: Endpoint): Promise<boolean> {
    // New credentials may be another user's, and the old entries would then undo each of Tender's own starts.
    const user = await whoAmI(this.#api);
    for (const { phase, configuration } of this.#phases) {
      const registered = await configuration.read();
      if (!registered) return false;
      const isCurrent = registered.probe === probeName(endpoint, [phase, inPhase(wanted, phase), user]);
      if (isOwn(registered, endpoint) ? !isCurrent : await this.isDead(registered)) return false;
    }
    return true;
  }

  async isDead({ probe }: Registered): Promise<boolean> {
    return !probe || (await sendProbe(this.#api, probe)).outcome === "unanswered";
  }

  /** Removes the chosen configurations, and returns them once the API server has stopped calling them. */
  async withdraw(matches: Predicate, { dryRun = false } = {}): Promise<string[]> {
    const all = [this.#trial, ...this.#phases.map(({ configuration }) => configuration)];
    const removed = await Promise.all(all.map((configuration) => this.#remove(configuration, matches, dryRun)));
    return all.filter((_, index) => removed[index]).map(({ reference }) => reference);
  }

  async #confirm(probe: string, endpoint: Endpoint, signal: AbortSignal): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const result = await this.#probeUntil(probe, (outcome) => outcome !== "not called", signal);
      if (!result) throw new Error(`The API server did not call the webhooks within ${TAKES_EFFECT_SECONDS} s.`);
      if (result.outcome !== "unanswered") return;
      if (attempt === PROBE_ATTEMPTS) throw unreachable(endpoint, result.cause);
    }
  }

  async #remove(configuration: Configuration, matches: Predicate, dryRun = false): Promise<boolean> {
    const registered = await configuration.read();
    if (!registered || !(await matches(registered))) return false;
    if (dryRun) return true;
    await configuration.delete(registered);
    // It is deleted either way, so a probe that fails only ends the wait.
    if (registered.probe)
      await this.#probeUntil(registered.probe, (outcome) => outcome === "not called").catch(() => {});
    return true;
  }

  async #probeUntil(probe: string, isAwaited: (outcome: string) => boolean, signal?: AbortSignal) {
    const deadline = this.#clock.now() + TAKES_EFFECT_SECONDS * 1000;
    do {
      signal?.throwIfAborted();
      const result = await sendProbe(this.#api, probe);
      if (isAwaited(result.outcome)) return result;
      await this.#clock.sleep(POLL_MS, signal);
    } while (this.#clock.now() < deadline);
    return undefined;
  }
}

export type Predicate = (registered: Registered) => boolean | Promise<boolean>;

function unreachable({ url }: Endpoint, cause: string): SetupError {
  const { hostname } = new URL(url);
  const [place, remedy] =
    hostname === "127.0.0.1"
      ? ["this machine's loopback address", "Run tender serve on the API server's own machine and network."]
      : [hostname, "Let it make HTTPS requests there, and run: tender mode active"];
  return new SetupError(`The API server cannot reach ${place} (${cause}). ${remedy}`);
}
