import getPort from "get-port";
import { isSuccess } from "#clusters/api.ts";
import { Connection } from "#clusters/connection.ts";
import { parseKubeconfig } from "#clusters/kubeconfig.ts";
import { LOOPBACK } from "#infra/local/loopback.ts";
import { SetupError } from "#util/errors.ts";
import { type Credentials, kubeconfigFor, writeCredentials } from "./credentials.ts";
import { apiServerFlags, controllerManagerFlags, etcdFlags, type PortNumbers } from "./flags.ts";
import { poll } from "./poll.ts";
import { describeEnd, type Program, startProgram } from "./program.ts";

const START_SECONDS = 120;
const PROBE_TIMEOUT_MS = 2000;

/** The processes of one sandbox. Each start resolves once that process reports itself healthy. */
export class ControlPlane {
  readonly api: Connection;
  readonly #dir: string;
  readonly #ports: PortNumbers;
  readonly #credentials: Credentials;
  readonly #programs = new Set<Program>();
  #apiServer: Program | undefined;

  static async prepare(dir: string): Promise<ControlPlane> {
    const freePort = () => getPort({ host: LOOPBACK });
    const ports = {
      etcd: await freePort(),
      etcdPeer: await freePort(),
      apiServer: await freePort(),
      controllerManager: await freePort(),
    };
    return new ControlPlane(dir, ports, await writeCredentials(dir, ports.apiServer));
  }

  private constructor(dir: string, ports: PortNumbers, credentials: Credentials) {
    this.#dir = dir;
    this.#ports = ports;
    this.#credentials = credentials;
    this.api = this.#connect(ports.apiServer);
  }

  /** Does not wait, since the API server's readiness includes that of etcd. */
  startEtcd(path: string): void {
    this.#start(path, etcdFlags(this.#ports));
  }

  async startApiServer(path: string, signal?: AbortSignal): Promise<void> {
    this.#apiServer ??= this.#start(path, apiServerFlags(this.#ports));
    await this.#untilHealthy(this.#apiServer, this.#ports.apiServer, "/readyz", signal);
  }

  async stopApiServer(): Promise<void> {
    const program = this.#apiServer;
    if (!program) return;
    this.#apiServer = undefined;
    await program.stop();
    this.#programs.delete(program);
  }

  async startControllerManager(path: string, controllers: readonly string[], signal?: AbortSignal): Promise<void> {
    const program = this.#start(path, controllerManagerFlags(this.#ports, controllers));
    await this.#untilHealthy(program, this.#ports.controllerManager, "/healthz", signal);
  }

  async stop(): Promise<void> {
    this.api.close();
    await Promise.all([...this.#programs].map((program) => program.stop()));
  }

  #start(path: string, flags: string[]): Program {
    const program = startProgram(path, flags, this.#dir);
    this.#programs.add(program);
    return program;
  }

  #connect(port: number): Connection {
    return new Connection(parseKubeconfig(kubeconfigFor(this.#credentials, port)));
  }

  async #untilHealthy(program: Program, port: number, path: string, signal?: AbortSignal): Promise<void> {
    const server = this.#connect(port);
    const isHealthy = async () => {
      const dead = [...this.#programs].find((candidate) => !candidate.isRunning());
      if (dead) throw cannotStart(await describeEnd(dead));
      return isSuccess(await server.send({ method: "GET", path, signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) }));
    };
    if (await poll(isHealthy, { seconds: START_SECONDS, signal }).finally(() => server.close())) return;
    throw cannotStart(`${program.name} was not ready in ${START_SECONDS} s. Its log ends: ${await program.logTail()}`);
  }
}

function cannotStart(cause: string): SetupError {
  return new SetupError(`Cannot start the sandbox: ${cause}`);
}
