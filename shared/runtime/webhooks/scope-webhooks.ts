import type { Endpoint } from "#clusters/webhook-configuration.ts";
import type { WebhookEntry } from "#engine";
import { underLease } from "#journal/lease.ts";
import { SetupError } from "#kube/errors.ts";
import type { ReconcilePorts } from "#runtime/ports.ts";
import { findScope, type Scope, settingsOf } from "#runtime/scopes.ts";
import type { Registered } from "./configuration.ts";
import { type Chooser, isOwn, Registration } from "./registration.ts";

/** The registration of one scope's webhooks, as this deployment keeps it. It is the same on every host. */
export class ScopeWebhooks {
  readonly registration: Registration;
  readonly #ports: ReconcilePorts;
  readonly #scope: Scope;
  readonly #endpoint: Endpoint;

  private constructor(ports: ReconcilePorts, scope: Scope, registration: Registration, endpoint: Endpoint) {
    this.registration = registration;
    this.#ports = ports;
    this.#scope = scope;
    this.#endpoint = endpoint;
  }

  /** Undefined where the engine has none, or the deployment does not serve them. */
  static async of(ports: ReconcilePorts, scope: Scope): Promise<ScopeWebhooks | undefined> {
    if (!scope.engine.webhooks || !ports.urls) return undefined;
    const registration = new Registration(await ports.connect(scope.cluster), ports.clock, scope.engine.name);
    const endpoint = { url: `${ports.urls.webhook}/${scope.id}`, caBundle: ports.urls.webhookCa };
    return new ScopeWebhooks(ports, scope, registration, endpoint);
  }

  readonly isOwn = (registered: Registered): boolean => isOwn(registered, this.#endpoint);

  /** A dead one blocks writes and serves nobody. Credentials that may not probe it cannot tell. */
  readonly isOwnOrDead: Chooser = (registered) =>
    this.isOwn(registered) || this.registration.isDead(registered).catch(() => false);

  /**
   * Registers them in `active` mode and removes them in `observe`. A pause leaves them, so that new Jobs still wait.
   * Routine upkeep leaves another deployment's alone, unless they are dead and in the way of its own.
   */
  async followMode({ isRoutine }: { isRoutine: boolean }, signal: AbortSignal): Promise<void> {
    const { mode } = this.#scope.registeredMode;
    const entries = this.#scope.engine.webhooks?.entries(settingsOf(this.#scope)) ?? [];
    const isDone = async () => isRoutine && mode === "active" && this.registration.isInForce(entries, this.#endpoint);
    if (mode === "paused" || (await isDone())) return;

    await underLease(this.#ports, `${this.#scope.id}/webhooks`, signal, async () => {
      if ((await this.#isOutdated()) || (await isDone())) return;
      if (mode === "active") await this.#install(entries, signal);
      else await this.registration.withdraw(isRoutine ? this.isOwn : this.isOwnOrDead);
    });
    signal.throwIfAborted();
  }

  /** Where waiting will not help, half a registration must not stay and block writes. */
  async #install(entries: readonly WebhookEntry[], signal: AbortSignal): Promise<void> {
    try {
      await this.registration.install(entries, this.#endpoint, signal);
    } catch (error) {
      if (error instanceof SetupError) await this.registration.withdraw(this.isOwn).catch(() => {});
      throw error;
    }
  }

  /** The mode may have changed while the lease was waited for. */
  async #isOutdated(): Promise<boolean> {
    const current = await findScope(this.#ports, this.#scope.id);
    return current?.registeredMode.since !== this.#scope.registeredMode.since;
  }
}
