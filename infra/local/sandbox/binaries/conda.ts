import { join } from "node:path";
import { poll } from "#infra/local/sandbox/poll.ts";
import { describeEnd, startProgram } from "#infra/local/sandbox/program.ts";
import { type Installer, KUBERNETES_VERSION } from "./cache.ts";

const PACKAGES = [`kubernetes-server=${KUBERNETES_VERSION}`, `kubernetes-client=${KUBERNETES_VERSION}`, "etcd"];
const REPORT_SECONDS = 10;
const LIMIT_SECONDS = 1800;

export function fromCondaForge(micromamba: string): Installer {
  return async (staging, { progress, signal }) => {
    const prefix = join(staging, "environment");
    const flags = ["--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
    progress(`Installing Kubernetes ${KUBERNETES_VERSION} and etcd from conda-forge (first run only)`);
    const program = startProgram(micromamba, ["create", ...flags, ...PACKAGES], staging);
    const hasEnded = () => poll(async () => !program.isRunning(), { seconds: REPORT_SECONDS, signal });
    try {
      for (let seconds = REPORT_SECONDS; !(await hasEnded()); seconds += REPORT_SECONDS) {
        if (seconds >= LIMIT_SECONDS) throw new Error(`micromamba did not finish in ${LIMIT_SECONDS} s`);
        progress(`Still installing (${seconds} s)`);
      }
    } finally {
      await program.stop();
    }
    if ((await program.ended) !== 0) throw new Error(await describeEnd(program));
    return join(prefix, "bin");
  };
}
