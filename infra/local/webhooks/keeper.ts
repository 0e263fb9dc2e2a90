import type { Endpoint } from "#clusters/webhook-configuration.ts";
import { messageOf, SetupError } from "#kube/errors.ts";
import type { Ports } from "#runtime/ports.ts";
import { type Scope, settingsOf } from "#runtime/scopes.ts";
import type { Registration } from "./registration.ts";

const RETRY_MS = 1000;
const CHECK_EVERY_MS = 5000;

/** Keeps one scope's webhooks registered for as long as the host runs. */
export class Keeper {
  /** Resolves once the API server calls them, or with the reason why it never will. Rejects if stopped first. */
  readonly settled: Promise<string | undefined>;
  readonly #ports: Ports;
  readonly #scope: Scope;
  readonly #registration: Registration;
  readonly #stopped = new AbortController();
  readonly #running: Promise<void>;

  constructor(ports: Ports, scope: Scope, registration: Registration, endpoint: Endpoint) {
    this.#ports = ports;
    this.#scope = scope;
    this.#registration = registration;
    const entries = scope.engine.webhooks?.entries(settingsOf(scope)) ?? [];
    const install = () => registration.install(entries, endpoint, this.#stopped.signal);
    this.settled = this.#persist(install, (error) => error instanceof SetupError).then(
      () => undefined,
      (error: unknown) => this.#giveUp(error),
    );
    this.#running = this.settled.then((problem) => (problem ? undefined : this.#watch(install))).catch(() => {});
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await this.#running;
    await this.#registration.withdraw().catch((error: unknown) => {
      const message = `The webhooks may be left registered, and would block writes. Run: ${this.#registration.removalCommand}`;
      this.#ports.log.error(message, { scope: this.#scope.id, cause: messageOf(error) });
    });
  }

  /** Another host may take the registration over, and then stop or die. */
  async #watch(install: () => Promise<void>): Promise<void> {
    const restore = async () => ((await this.#registration.isInForce()) ? undefined : install());
    while (true) {
      await this.#ports.clock.sleep(CHECK_EVERY_MS, this.#stopped.signal);
      await this.#persist(restore);
    }
  }

  /** Repeats the step until it succeeds, fails for good, or the host stops. Each cause is logged once. */
  async #persist(step: () => Promise<void>, isFinal?: (error: unknown) => boolean): Promise<void> {
    const { signal } = this.#stopped;
    let logged: string | undefined;
    while (true) {
      signal.throwIfAborted();
      try {
        return await step();
      } catch (error) {
        if (signal.aborted || isFinal?.(error)) throw error;
        const [scope, cause] = [this.#scope.id, messageOf(error)];
        if (cause !== logged)
          this.#ports.log.warn("Cannot register the webhooks; Tender keeps trying", { scope, cause });
        logged = cause;
      }
      await this.#ports.clock.sleep(RETRY_MS, signal);
    }
  }

  async #giveUp(error: unknown): Promise<string> {
    this.#stopped.signal.throwIfAborted();
    const cause = messageOf(error);
    const message = "The webhooks are not registered, so nothing is checked or given defaults as it is written";
    this.#ports.log.error(message, { scope: this.#scope.id, cause });
    // `stop` tries again, and reports a failure.
    await this.#registration.withdraw().catch(() => {});
    return cause;
  }
}
