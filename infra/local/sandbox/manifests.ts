import * as z from "zod";
import { readTextFile } from "#clusters/text-file.ts";
import { describeIssue, messageOf, SetupError } from "#util/errors.ts";
import { parseDocuments } from "#kube/yaml.ts";
import { KubeObject } from "./kube.ts";

export async function readManifests(path: string): Promise<KubeObject[]> {
  try {
    return z.array(KubeObject).parse(parseDocuments(await readTextFile(path)));
  } catch (cause) {
    const problem = cause instanceof z.ZodError ? `document ${describeIssue(cause)}` : messageOf(cause);
    throw new SetupError(`Cannot read ${path}: ${problem}. Give a UTF-8 file that works with kubectl apply.`, {
      cause,
    });
  }
}
