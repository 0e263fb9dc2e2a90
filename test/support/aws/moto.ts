import { mkdtemp, rm } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import getPort from "get-port";
import { LOOPBACK } from "#infra/local/loopback.ts";
import { locateProgram } from "#infra/local/sandbox/binaries/index.ts";
import { poll } from "#infra/local/sandbox/poll.ts";
import { startProgram } from "#infra/local/sandbox/program.ts";
import { REGION } from "./events.ts";

const INSTALL =
  "micromamba create --yes --prefix ~/.cache/tender-moto --channel conda-forge moto=5.1.22 cfn-lint=1.47.1";

/** An empty moto on loopback: the one on the port that TENDER_TEST_MOTO_PORT names, or else a new one. */
export async function testMoto() {
  const port = process.env.TENDER_TEST_MOTO_PORT ?? (await getPort({ host: LOOPBACK }));
  const endpoint = `http://${LOOPBACK}:${Number(port)}`;
  const stop = process.env.TENDER_TEST_MOTO_PORT ? async () => {} : await start(port);
  const reset = () => fetch(`${endpoint}/moto-api/reset`, { method: "POST" }).catch(() => undefined);
  if (!(await poll(reset, { seconds: 120 }))) throw new Error(`moto does not answer at ${endpoint}.`);
  const credentials = { accessKeyId: "local", secretAccessKey: "local" };
  return { endpoint, options: { endpoint, region: REGION, credentials }, reset, stop };
}

async function start(port) {
  const folders = [join(homedir(), ".cache/tender-moto/bin"), process.env.PATH].join(delimiter);
  const path = await locateProgram("moto_server", folders);
  if (!path) throw new Error(`These tests need moto_server, which stands in for AWS. Install it with: ${INSTALL}`);
  const folder = await mkdtemp(join(tmpdir(), "tender-test-"));
  const program = startProgram(path, ["--host", LOOPBACK, "--port", String(port)], folder);
  return () => program.stop().then(() => rm(folder, { recursive: true }));
}
