import { randomBytes } from "node:crypto";
import type { ClusterApi } from "#clusters/api.ts";
import { CONFIGURATION_KINDS, type Endpoint, probeWebhook, webhookOf } from "#clusters/webhook-configuration.ts";
import type { WebhookEntry } from "#engine";
import { poll } from "#infra/local/sandbox/poll.ts";
import { SetupError } from "#kube/errors.ts";
import type { JsonObject } from "#kube/json.ts";
import { Configuration, sendProbe, whoAmI } from "./configuration.ts";

const PHASES = ["mutate", "validate"] as const;
const TAKES_EFFECT_SECONDS = 10;
/** A host that is busy starting may miss one. */
const PROBE_ATTEMPTS = 3;

/** A configuration, and the name that this host gives to its probe. */
interface Slot {
  configuration: Configuration;
  probe: string;
}

/**
 * One engine's webhooks in one cluster. The names of its configurations are fixed, so a host replaces whatever an
 * earlier one left; the names of their probes are random, so each host knows its own.
 */
export class Registration {
  readonly #api: ClusterApi;
  readonly #phases: (Slot & { phase: WebhookEntry["phase"] })[];
  readonly #trial: Slot;

  constructor(api: ClusterApi, engine: string) {
    const slot = (phase: WebhookEntry["phase"], name: string) => ({
      configuration: new Configuration(api, CONFIGURATION_KINDS[phase], name),
      probe: `probe-${randomBytes(8).toString("hex")}.tender.dev`,
    });
    this.#api = api;
    this.#phases = PHASES.map((phase) => ({ phase, ...slot(phase, `tender-${engine}`) }));
    this.#trial = slot("validate", `tender-${engine}-trial`);
  }

  get removalCommand(): string {
    const references = this.#phases.map(({ configuration }) => configuration.reference);
    return `kubectl delete --ignore-not-found ${references.join(" ")}`;
  }

  /** Resolves once the API server calls the entries. A probe alone goes first, so one that cannot blocks nothing. */
  async install(entries: readonly WebhookEntry[], endpoint: Endpoint, signal: AbortSignal): Promise<void> {
    const put = async ({ configuration, probe }: Slot, webhooks: JsonObject[]) => {
      signal.throwIfAborted();
      await configuration.apply([probeWebhook(probe, endpoint), ...webhooks]);
      await this.#confirm(probe, signal);
    };
    const user = await whoAmI(this.#api);
    await put(this.#trial, []);
    await this.#remove(this.#trial);
    for (const slot of this.#phases) {
      const own = entries.filter(({ phase }) => phase === slot.phase);
      await put(
        slot,
        own.map((entry) => webhookOf(entry, endpoint, user)),
      );
    }
  }

  /** Whether it is whole, and either this host's or that of another that still answers. */
  async isInForce(): Promise<boolean> {
    for (const { configuration, probe: own } of this.#phases) {
      const probe = (await configuration.read())?.probe;
      if (!probe || (probe !== own && (await sendProbe(this.#api, probe)).outcome === "unanswered")) return false;
    }
    return true;
  }

  async exists(): Promise<boolean> {
    return (await Promise.all(this.#phases.map(({ configuration }) => configuration.read()))).some(Boolean);
  }

  /** Removes what is this host's, and resolves once the API server has stopped calling it. */
  async withdraw(): Promise<void> {
    await Promise.all([this.#trial, ...this.#phases].map((slot) => this.#remove(slot)));
  }

  async #confirm(probe: string, signal: AbortSignal): Promise<void> {
    const call = async () => {
      const result = await sendProbe(this.#api, probe);
      return result.outcome === "not called" ? undefined : result;
    };
    for (let attempt = 1; ; attempt++) {
      const result = await poll(call, { seconds: TAKES_EFFECT_SECONDS, signal });
      if (!result) throw new Error(`The API server did not call the webhooks within ${TAKES_EFFECT_SECONDS} s.`);
      if (result.outcome !== "unanswered") return;
      if (attempt < PROBE_ATTEMPTS) continue;
      throw new SetupError(
        `The API server cannot reach this machine's loopback address (${result.cause}). ` +
          "Run tender serve on the API server's own machine and network.",
      );
    }
  }

  async #remove({ configuration, probe }: Slot): Promise<void> {
    if (!(await configuration.deleteOwn(probe))) return;
    const isGone = async () => (await sendProbe(this.#api, probe)).outcome === "not called";
    // It is deleted either way, so a probe that fails only ends the wait.
    await poll(isGone, { seconds: TAKES_EFFECT_SECONDS }).catch(() => {});
  }
}
