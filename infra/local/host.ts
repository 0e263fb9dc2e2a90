import { createServer, type Server } from "node:http";
import { join } from "node:path";
import { engines } from "#engines/index.ts";
import { api } from "#functions/api.ts";
import { ingest } from "#functions/ingest.ts";
import { reconcile } from "#functions/reconcile.ts";
import { resync } from "#functions/resync.ts";
import type { ModeName } from "#journal/records.ts";
import type { Table } from "#journal/store.ts";
import { codeOf, messageOf, SetupError } from "#kube/errors.ts";
import { systemClock as clock } from "#runtime/clock.ts";
import { type LogLevel, structuredLog } from "#runtime/log.ts";
import type { Ports } from "#runtime/ports.ts";
import { RESYNC_EVERY_MS, requestRelist } from "#runtime/resync.ts";
import { allScopes } from "#runtime/scopes.ts";
import { Bridges } from "./bridges.ts";
import { Connections, uidOf } from "./connections.ts";
import { prepareDataFolder } from "./data-folder.ts";
import { functionUrls } from "./function-urls.ts";
import { lambdaContext, reported } from "./lambda-context.ts";
import { closeServer, listenOnLoopback } from "./loopback.ts";
import { LocalQueue } from "./queue.ts";
import { type ScopeReadiness, whenReady } from "./readiness.ts";
import { LocalRegistry } from "./registry.ts";
import { openSecretFolder } from "./secrets.ts";
import { localClient, openTable, startDynalite } from "./table.ts";
import { serveWebhook } from "./webhook-server.ts";
import { type KeptWebhooks, WebhookKeeper } from "./webhooks.ts";

export interface HostOptions {
  clusters: { name: string; kubeconfig: string }[];
  /** All of them by default. */
  engines?: string[];
  mode: ModeName;
  /** By engine, as they were written. */
  settings?: Record<string, unknown>;
  data: string;
  port: number;
  tableEndpoint?: string;
  /** A folder that stands for the secret store. */
  secrets?: string;
  logLevel?: LogLevel;
  /** The operator token. By default one is made, and kept in the file `token` in the data folder. */
  token?: string;
}

export interface Host {
  url: string;
  /** An operator's. */
  token: string;
  registry: LocalRegistry;
  /** Rejects if the host is stopped first. */
  ready: Promise<ScopeReadiness[]>;
  /** Known once it has stopped. */
  keptWebhooks: KeptWebhooks[];
  stop(): Promise<void>;
}

/** Registers a step of the shutdown. Steps run in reverse order. */
type Defer = (step: () => unknown) => void;

/** Runs the Lambda handlers in this process, with a bridge for each cluster. */
export async function startHost(options: HostOptions): Promise<Host> {
  const steps: (() => unknown)[] = [];
  const stop = async () => {
    for (const step of steps.splice(0).reverse()) await step();
  };
  try {
    return { ...(await assemble(options, (step) => steps.push(step))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function assemble(options: HostOptions, defer: Defer): Promise<Omit<Host, "stop">> {
  const secrets = options.secrets === undefined ? undefined : await openSecretFolder(options.secrets);
  const log = structuredLog(options.logLevel);
  const registry = new LocalRegistry(options.data, log);
  const connections = new Connections(registry.shelf);
  defer(() => connections.close());
  const uids: Promise<string | undefined>[] = [];
  for (const { name, kubeconfig } of options.clusters) uids.push(uidOf(await connections.open(name, kubeconfig)));
  const server = createServer();
  const url = await listen(server, options.port);
  defer(() => closeServer(server));

  await prepareDataFolder(options.data);
  const table = await startTable(options, defer);
  await registerClusters(registry, options, await Promise.all(uids));
  const token = await registry.adoptToken(options.token);
  const queue = new LocalQueue();
  const common = { table, clock, queue, engines, log, registry };
  const endpoint = await serveWebhook(common, options.data);
  defer(() => endpoint.stop());
  const urls = { ingest: `${url}/ingest`, ...endpoint.urls };
  const ports = { ...common, urls, secrets, connect: (cluster: string) => connections.connect(cluster) };
  const keeper = new WebhookKeeper(ports);
  const keptWebhooks: KeptWebhooks[] = [];
  // After the queue has stopped, so that nothing changes them afterwards.
  defer(async () => keptWebhooks.push(...(await keeper.stop())));

  await resume(ports);
  const reading = { ...ports, connect: (cluster: string) => connections.connect(cluster, { reads: true }) };
  server.on(
    "request",
    functionUrls(new Map([["ingest", reported(log, "ingest", ingest(ports))]]), reported(log, "api", api(reading))),
  );
  queue.deliverTo(reported(log, "reconcile", reconcile(ports)));
  defer(() => queue.stop());
  scheduleResync(ports, defer);
  const bridges = new Bridges(ports, urls.ingest);
  defer(() => bridges.stop());
  registry.onChange = () => Promise.all([keeper.noticeModes(), bridges.followRegistry()]);
  await keeper.start();
  await bridges.followRegistry();

  const ready = whenAllReady(ports, options, { bridges, keeper }, defer);
  // A caller that stops the host need not be waiting for it.
  ready.catch(() => {});
  return { url, token, registry, ready, keptWebhooks };
}

async function listen(server: Server, port: number): Promise<string> {
  try {
    return await listenOnLoopback(server, port);
  } catch (cause) {
    const problem = codeOf(cause) === "EADDRINUSE" ? "it is in use" : messageOf(cause);
    throw new SetupError(`Cannot listen on port ${port}: ${problem}. Choose another with --port.`, { cause });
  }
}

async function startTable({ data, tableEndpoint }: HostOptions, defer: Defer): Promise<Table> {
  try {
    const server = tableEndpoint ? { endpoint: tableEndpoint, stop() {} } : await startDynalite(join(data, "table"));
    const client = localClient(server.endpoint);
    // The server goes first, so that it can answer the requests that are under way.
    defer(() => client.destroy());
    defer(() => server.stop());
    return await openTable(client);
  } catch (cause) {
    const [place, flag] = tableEndpoint ? [tableEndpoint, "--table-endpoint"] : [data, "--data"];
    throw new SetupError(`Cannot open the table at ${place}: ${messageOf(cause)}. Check ${flag}.`, { cause });
  }
}

/** The first cluster is the hub, and the others are its members. */
async function registerClusters(
  registry: LocalRegistry,
  options: HostOptions,
  uids: (string | undefined)[],
): Promise<void> {
  const { clusters, mode, settings, engines: chosen = engines.map(({ name }) => name) } = options;
  const added = (await registry.serveAdded()).filter((record) => !clusters.some(({ name }) => name === record.name));
  for (const [index, { name }] of clusters.entries()) {
    const uid = uids[index];
    const twin = uid && added.find((other) => other.uid === uid && chosen.some((engine) => other.engines[engine]));
    if (twin) {
      const remedy = `Give it as --cluster ${twin.name}=KUBECONFIG.`;
      throw new SetupError(`Cluster ${name} was added as ${twin.name}, and would be run twice. ${remedy}`);
    }
    await registry.register({
      name,
      hub: index === 0 ? undefined : clusters[0]?.name,
      uid,
      engines: chosen,
      mode,
      settings,
    });
  }
}

/** The last run's timers died with its queue, and its snapshot has missed whatever happened since. */
async function resume(ports: Ports): Promise<void> {
  for (const scope of await allScopes(ports)) {
    await requestRelist(ports, scope);
    await ports.queue.send({ scope: scope.id });
  }
}

function scheduleResync(ports: Ports, defer: Defer): void {
  const handler = reported(ports.log, "resync", resync(ports));
  const schedule = setInterval(() => {
    const timeoutAt = clock.now() + RESYNC_EVERY_MS;
    const context = lambdaContext("resync", () => timeoutAt);
    handler({ time: new Date().toISOString() }, context).catch((error: unknown) =>
      ports.log.error("A resync failed", { cause: messageOf(error) }),
    );
  }, RESYNC_EVERY_MS);
  defer(() => clearInterval(schedule));
}

/** Only the clusters of the flags are waited for, so that one which was added and is away holds up no start. */
async function whenAllReady(
  ports: Ports,
  { clusters }: HostOptions,
  { bridges, keeper }: { bridges: Bridges; keeper: WebhookKeeper },
  defer: Defer,
): Promise<ScopeReadiness[]> {
  const stopped = new AbortController();
  defer(() => stopped.abort());
  const scopes = (await allScopes(ports)).filter(({ cluster }) => clusters.some(({ name }) => name === cluster));
  const listed = await Promise.all(scopes.map((scope) => whenReady(ports, scope, bridges.running, stopped.signal)));
  return Promise.all(listed.map((readiness) => keeper.whenCalled(readiness)));
}
