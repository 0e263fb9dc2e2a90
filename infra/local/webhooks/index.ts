import { createServer } from "node:https";
import { webhook } from "#functions/webhook.ts";
import { loopbackCertificate } from "#infra/local/certificate.ts";
import { functionUrls } from "#infra/local/function-urls.ts";
import { closeServer, listenOnLoopback } from "#infra/local/loopback.ts";
import type { ScopeReadiness } from "#infra/local/readiness.ts";
import type { ReconcilePorts } from "#runtime/ports.ts";
import { allScopes, type Scope } from "#runtime/scopes.ts";
import { Keeper } from "./keeper.ts";
import { Registration } from "./registration.ts";

export interface HostedWebhooks {
  /** Resolves once the API server calls the scope's webhooks, or with the reason why it never will. */
  whenCalled: (readiness: ScopeReadiness) => Promise<ScopeReadiness>;
  stop(): Promise<void>;
}

/** Serves the `webhook` function over TLS, and registers it for each active scope whose engine has webhooks. */
export async function hostWebhooks(ports: ReconcilePorts): Promise<HostedWebhooks> {
  const { cert, key } = await loopbackCertificate("tender-webhook");
  const server = createServer({ cert, key }, functionUrls(new Map([["webhook", webhook(ports)]])));
  // An API server keeps idle connections for 90 s. Closing one first could lose a review that is on its way.
  server.keepAliveTimeout = 120_000;
  const origin = await listenOnLoopback(server, 0);

  const keepers = new Map<string, Keeper>();
  for (const scope of (await allScopes(ports)).filter(({ engine }) => engine.webhooks)) {
    const registration = new Registration(await ports.connect(scope.cluster), scope.engine.name);
    const endpoint = { url: `${origin}/webhook/${scope.id}`, caBundle: btoa(cert) };
    if (scope.registeredMode.mode === "active") keepers.set(scope.id, new Keeper(ports, scope, registration, endpoint));
    else void warnOfLeftovers(ports, scope, registration);
  }
  return {
    whenCalled: async (readiness) => ({ ...readiness, withoutWebhooks: await keepers.get(readiness.scope)?.settled }),
    async stop() {
      await Promise.all([...keepers.values()].map((keeper) => keeper.stop()));
      await closeServer(server);
    },
  };
}

/** Only a probe could tell a dead registration from a live one, and even a dry run is authorised as a write. */
async function warnOfLeftovers({ log }: ReconcilePorts, scope: Scope, registration: Registration): Promise<void> {
  if (!(await registration.exists().catch(() => false))) return;
  log.warn(
    `Cluster ${scope.cluster} has the webhooks of another Tender. If that one no longer runs, they block writes. ` +
      `Remove them with: ${registration.removalCommand}`,
    { scope: scope.id },
  );
}
