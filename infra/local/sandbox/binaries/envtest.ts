import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { extract } from "tar";
import * as z from "zod";
import { messageOf } from "#util/errors.ts";
import { parseOneDocument } from "#kube/yaml.ts";
import { type InstallContext, type Installer, KUBERNETES_VERSION } from "./cache.ts";

export const ENVTEST_INDEX =
  "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";

const RELEASE = `v${KUBERNETES_VERSION}.1`;
const MEBIBYTE = 2 ** 20;
const MAX_INDEX_MEBIBYTES = 4;
const MAX_ARCHIVE_MEBIBYTES = 256;
const REPORT_MEBIBYTES = 10;

const Archive = z.object({ hash: z.string(), selfLink: z.url() });
const Index = z.object({ releases: z.record(z.string(), z.record(z.string(), Archive)) });

export function archiveName(): string {
  return `envtest-${RELEASE}-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}.tar.gz`;
}

/** The archive that controller-runtime tests with. It has no kube-controller-manager. */
export function fromEnvtest(indexUrl: string): Installer {
  return async (staging, context) => {
    const name = archiveName();
    context.progress(`Downloading ${name} (first run only)`);
    const index = await download(indexUrl, MAX_INDEX_MEBIBYTES, context);
    const listed = Index.safeParse(parseOneDocument(index.toString())).data?.releases[RELEASE]?.[name];
    if (!listed) throw new Error(`${indexUrl} does not list ${name}`);

    const archive = await download(listed.selfLink, MAX_ARCHIVE_MEBIBYTES, context);
    if (createHash("sha512").update(archive).digest("hex") !== listed.hash) {
      throw new Error(`${listed.selfLink} does not have the SHA-512 that its index gives`);
    }
    const file = join(staging, name);
    await writeFile(file, archive);
    await extract({ file, cwd: staging, strict: true, preserveOwner: false });
    return join(staging, "controller-tools", "envtest");
  };
}

async function download(url: string, maxMebibytes: number, { progress, signal }: InstallContext): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal });
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    const body: AsyncIterable<Uint8Array> = response.body;
    const chunks: Uint8Array[] = [];
    let received = 0;
    let reported = 0;
    for await (const chunk of body) {
      chunks.push(chunk);
      received += chunk.length / MEBIBYTE;
      if (received > maxMebibytes) throw new Error(`it is larger than the limit of ${maxMebibytes} MiB`);
      if (received < reported + REPORT_MEBIBYTES) continue;
      reported += REPORT_MEBIBYTES;
      progress(`Downloaded ${reported} MiB`);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    // fetch says only "fetch failed", and keeps the reason in the cause.
    const cause = error instanceof TypeError ? (error.cause ?? error) : error;
    throw new Error(`cannot download ${url}: ${messageOf(cause)}`, { cause: error });
  }
}
